//! What becomes of a receipt, whatever its handler does.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use postroom::admin::{Waiting, What};
use postroom::{Consumer, Envelope, Failure, Message, Policy, State, Tx};
use sqlx::Connection;

use crate::kit::*;

async fn write_and_emit(tx: &mut Tx, message: Envelope) -> Result<(), Failure> {
    record(tx, message).await?;
    postroom::emit(tx, event!("7").build()?).await?;
    Ok(())
}

#[tokio::test]
async fn a_failed_attempt_leaves_nothing_and_the_retry_leaves_one_effect_and_one_event() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let flaky = Consumer::new("billing").on_any(async |tx: &mut Tx, message: Envelope| {
        let first = message.attempt == 1;
        write_and_emit(tx, message).await?;
        if first { Err(Failure::retry("the bank is away").after(Duration::from_secs(3600))) } else { Ok(()) }
    });

    world.worker(flaky.clone()).build("1.0").run_once().await?;
    let failed = world.get(id).await?;
    assert_eq!((failed.state, failed.error.as_deref()), (State::Retryable, Some("the bank is away")));
    assert_eq!(failed.due_at, Some(failed.changed_at + TimeDelta::hours(1)));
    assert_eq!((world.count("effects").await?, world.count("postroom.event").await?), (0, 0));

    world.tenant("acme").requeue(id, failed.version, None).await?;
    world.worker(flaky).run_once().await?;
    let done = world.get(id).await?;
    assert_eq!((done.state, done.attempts), (State::Completed, 2));
    assert_eq!((world.count("effects").await?, world.count("postroom.event").await?), (1, 1));
    let timeline = world.tenant("acme").timeline(id).await?;
    assert!(matches!(&timeline[1].what, What::Failed { attempt: 1, build: Some(build), .. } if build == "1.0"));
    Ok(())
}

#[tokio::test]
async fn backoff_doubles_to_its_ceiling_give_or_take_a_fifth_and_the_last_attempt_is_dead() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let minutes = |n: u64| Duration::from_secs(60 * n);
    let policy = Policy { max_attempts: 5, first_backoff: minutes(10), max_backoff: minutes(50), ..Policy::default() };
    let failing = Consumer::new("billing").policy(policy).on_any(async |_: &mut Tx, _: Envelope| Err("no".into()));

    for expected in [10.0, 20.0, 40.0, 50.0] {
        world.worker(failing.clone()).run_once().await?;
        let waiting = world.get(id).await?;
        let wait = (waiting.due_at.unwrap() - waiting.changed_at).as_seconds_f64() / 60.0;
        assert!((0.8..=1.2).contains(&(wait / expected)), "{wait} minutes for {expected}");
        world.tenant("acme").requeue(id, waiting.version, None).await?;
    }
    world.worker(failing).run_once().await?;

    let dead = world.get(id).await?;
    assert_eq!((dead.state, dead.attempts), (State::Dead, 5));
    Ok(())
}

#[tokio::test]
async fn what_no_retry_can_mend_is_dead_at_once_each_with_its_own_cause() -> Result<()> {
    let world = World::new().await?;
    let consumer = Consumer::new("billing")
        .on("paid", async |_: &mut Tx, _: Message<u32>| Err(Failure::permanent("card 4242 was declined")))
        .on_version("paid", 2, async |_: &mut Tx, _: Message<String>| Ok(()));
    let mut expected = Vec::new();
    for (receipt, state, cause) in [
        (receipt!("acme", "a", "1").build()?, State::Dead, Some("card # was declined")),
        (receipt!("acme", "b", "{").build()?, State::Dead, Some("undecodable payload")),
        (receipt_of("shop", "billing", "refunded")?, State::Dead, Some("unhandled event type")),
        (receipt!("acme", "c", "1").schema_version(3).build()?, State::Dead, Some("unhandled schema version")),
        (receipt!("acme", "d", "\"1\"").schema_version(2).build()?, State::Completed, None),
    ] {
        expected.push((world.postroom.accept(receipt).await?.id, state, cause));
    }

    world.worker(consumer).run_once().await?;

    for (id, state, cause) in expected {
        let summary = world.get(id).await?;
        assert_eq!((summary.state, summary.cause.as_deref(), summary.attempts), (state, cause, 1));
    }
    Ok(())
}

#[tokio::test]
async fn an_old_worker_leaves_a_new_type_to_a_live_worker_that_handles_it() -> Result<()> {
    let world = World::new().await?;
    world.sql(r#"select postroom.register('billing', 'newer', handles => '[{"type": "refunded"}]')"#).await?;
    let id = world.postroom.accept(receipt_of("shop", "billing", "refunded")?).await?.id;
    let ok = async |_: &mut Tx, _: Message<serde_json::Value>| Ok(());

    world.worker(Consumer::new("billing").on("paid", ok)).run_once().await?;
    let left = world.get(id).await?;
    assert_eq!((left.state, left.attempts), (State::Pending, 0));
    assert!(left.version.0 > 1, "the old worker never met it");

    let _old = world.worker(Consumer::new("billing").on("paid", ok)).start().await?;
    world.probe("acme").drain(world.worker(Consumer::new("billing").on("refunded", ok)), &[id]).await?;
    Ok(())
}

async fn misbehave(tx: &mut Tx, message: Envelope) -> Result<(), Failure> {
    let how = message.message_id.to_string();
    record(tx, message).await?;
    sqlx::query("update locks set taken = true where name = $1").bind(&how).execute(&mut **tx).await?;
    let statement = match how.as_str() {
        "panic" => panic!("at the till"),
        "hang" => std::future::pending().await,
        "long query" => "select pg_sleep(600)",
        "swallow" => "select 1 / 0",
        "deferred" => "insert into once values (1), (1)",
        "rollback" => "rollback",
        "disconnect" => "select pg_terminate_backend(pg_backend_pid())",
        "odd error" => return Err("nul \0 and more ".repeat(10_000).into()),
        _ => "select",
    };
    let _ = sqlx::raw_sql(statement).execute(&mut **tx).await;
    Ok(())
}

#[tokio::test]
async fn a_misbehaving_handler_fails_its_attempt_frees_its_locks_and_stops_nobody() -> Result<()> {
    let cases = [
        ("panic", "panicked: at the till"),
        ("hang", "deadline exceeded"),
        ("long query", "deadline exceeded"),
        ("swallow", "swallowed SQL error"),
        ("deferred", "duplicate key value violates unique constraint once_n_key"),
        ("rollback", "handler ended its transaction"),
        ("disconnect", ""),
        ("odd error", "nul \u{fffd} and more"),
    ];
    let world = World::new().await?;
    world.sql("create table locks (name text, taken boolean); create table once (n int unique deferrable initially deferred)").await?;
    let mut ids = Vec::new();
    for (how, _) in cases {
        world.sql(format!("insert into locks values ('{how}')")).await?;
        ids.push(world.accept("acme", how).await?);
    }
    let policy = Policy { deadline: Some(Duration::from_secs(3)), ..one_attempt() };
    let _worker = world.worker(Consumer::new("billing").on_any(misbehave).policy(policy)).start().await?;

    for (id, (how, cause)) in ids.into_iter().zip(cases) {
        world.wait_for(id, State::Dead).await?;
        let found = world.get(id).await?.cause.unwrap();
        assert!(found.starts_with(cause) && found != "worker crashed", "{how}: {found}");
    }
    world.sql("set local lock_timeout = '1min'; update locks set taken = false").await?;
    world.wait_for(world.accept("acme", "good").await?, State::Completed).await?;
    assert_eq!(world.effects().await?, ["good"]);
    assert_eq!(world.count("pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'").await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_handlers_nested_transaction_is_a_savepoint_and_commits_nothing() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let nesting = async |tx: &mut Tx, _: Envelope| {
        let mut nested = tx.begin().await?;
        sqlx::query("insert into effects (message_id) values ('nested')").execute(&mut *nested).await?;
        nested.commit().await?;
        Err(Failure::permanent("after all"))
    };

    assert_eq!(world.worker(Consumer::new("billing").on_any(nesting)).run_once().await?, 1);
    assert_eq!(world.get(id).await?.error.as_deref(), Some("after all"));
    assert_eq!(world.count("effects").await?, 0);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_are_recorded_when_handlers_hold_the_whole_pool() -> Result<()> {
    let world = World::new().await?;
    let postroom = world.with_connections(4).await?;
    world.accept_many(&["acme", "globex"], 40).await?;
    let consumer = Consumer::new("billing").on_any(refuse).policy(Policy { concurrency: 4, ..Policy::default() });

    let _worker = postroom.worker().consumer(consumer).start().await?;
    world.wait_until_drained().await?;

    assert_eq!(world.count("postroom.attempt where not crashed").await?, 40);
    assert_eq!(world.count("postroom.outcome where state = 'DEAD'").await?, 40);
    Ok(())
}

#[tokio::test]
async fn a_delayed_message_waits_and_says_so() -> Result<()> {
    let world = World::new().await?;
    let later =
        world.postroom.accept(receipt!("acme", "later").not_before(Utc::now() + TimeDelta::days(1)).build()?).await?;
    let soon = receipt!("acme", "soon").not_before(Utc::now() + TimeDelta::milliseconds(300)).build()?;
    let soon = world.postroom.accept(soon).await?;

    let _worker = world.worker(billing()).start().await?;
    world.wait_for(soon.id, State::Completed).await?;

    assert_eq!(world.effects().await?, ["soon"]);
    assert!(matches!(world.get(later.id).await?.waiting, Some(Waiting::Delayed { .. })));
    Ok(())
}

#[tokio::test]
async fn correlation_causation_and_trace_context_reach_the_handlers_events() -> Result<()> {
    let world = World::new().await?;
    let traced = receipt!("acme", "m1").correlation_id("checkout-9").traceparent("00-abc-def-01").tracestate("a=b");
    let traced = world.postroom.accept(traced.build()?).await?.id;
    let sink = Sink::new();
    let worker = world
        .worker(Consumer::new("billing").on_any(write_and_emit))
        .relay(postroom::Relay::new("default", sink.clone()));
    worker.clone().run_once().await?;
    let plain = world.accept("acme", "m2").await?;
    worker.run_once().await?;

    let stories: Vec<_> = sink
        .events()
        .into_iter()
        .map(|e| e.metadata)
        .map(|e| [e.correlation_id, e.causation_id, e.traceparent, e.tracestate])
        .collect();
    let some = |text: &str| Some(text.to_owned());
    assert_eq!(
        stories,
        [
            [some("checkout-9"), some(&traced.to_string()), some("00-abc-def-01"), some("a=b")],
            [some(&plain.to_string()), some(&plain.to_string()), None, None],
        ]
    );
    let timeline = world.tenant("acme").timeline(traced).await?;
    assert!(matches!(
        timeline.iter().map(|moment| &moment.what).collect::<Vec<_>>()[..],
        [What::Stored, What::Ended { state: State::Completed }, What::Caused(event)] if event.state == State::Completed
    ));
    Ok(())
}

#[tokio::test]
async fn a_worker_with_bad_settings_says_what_to_change() -> Result<()> {
    let world = World::new().await?;
    let ok = async |_: &mut Tx, _: Message<u8>| Ok(());
    for (worker, expected) in [
        (world.worker(Consumer::new("billing")), "consumer \"billing\": it has no handler"),
        (world.worker(billing().on("paid", ok).on("paid", ok)), "two handlers for \"paid\""),
        (world.worker(billing()).consumer(billing()), "added twice"),
        (world.worker(billing().policy(Policy { concurrency: 0, ..Policy::default() })), "`concurrency` must be"),
        (world.worker(billing().role("nobody_at_all")), "its role (role \"nobody_at_all\" does not exist); create"),
        (world.worker(billing()).relay(postroom::Relay::new("cdc", Sink::new())), "change data capture"),
    ] {
        assert_says(refusal(worker.start().await), expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_snooze_rolls_back_and_waits_with_no_attempt_spent() -> Result<()> {
    let in_rust = Consumer::new("billing").on_any(async |tx: &mut Tx, message: Envelope| {
        record(tx, message).await?;
        Err(Failure::snooze(Duration::from_secs(3600)))
    });
    for consumer in [in_rust, Consumer::function("billing", "not_yet")] {
        let world = World::new().await?;
        let body = "insert into effects default values; select postroom.snooze('1 hour')";
        world.sql(format!("create function not_yet(postroom.message) returns void language sql as $${body}$$")).await?;
        let id = world.accept("acme", "m1").await?;

        assert_eq!(world.worker(consumer.policy(one_attempt())).run_once().await?, 0);

        let snoozed = world.get(id).await?;
        assert_eq!((snoozed.state, snoozed.attempts), (State::Pending, 0));
        assert!(snoozed.due_at > Some(snoozed.changed_at + TimeDelta::minutes(59)));
        assert_eq!((world.count("effects").await?, world.count("postroom.attempt").await?), (0, 0));
    }
    Ok(())
}
