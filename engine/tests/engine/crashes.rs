//! Workers that stall, die, shut down or have the wrong time.

use std::sync::Arc;
use std::time::Duration;

use postroom::{Consumer, Envelope, Policy, Postroom, State, Tx};
use tokio::sync::Semaphore;

use crate::kit::*;

/// A consumer that writes its effect, and then waits for a permit.
fn gated(gate: &Arc<Semaphore>, policy: Policy) -> Consumer {
    let gate = gate.clone();
    let policy = Policy { deadline: Some(PATIENCE), ..policy };
    Consumer::new("billing").policy(policy).on_any(async move |tx: &mut Tx, message: Envelope| {
        record(tx, message).await?;
        gate.acquire().await?.forget();
        Ok(())
    })
}

async fn wait_for_handlers(world: &World, count: i64) -> Result<()> {
    let inside = "pg_stat_activity where datname = current_database() and query like 'insert into effects%' and backend_xid is not null";
    until("the handlers have written", async || Ok(world.count(inside).await? == count)).await
}

#[tokio::test]
async fn a_worker_that_wakes_after_its_lease_changes_nothing() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let gate = Arc::new(Semaphore::new(0));
    let stalled = world.worker(gated(&gate, Policy { concurrency: 1, ..one_attempt() })).start().await?;
    wait_for_handlers(&world, 1).await?;

    world.sql("update postroom.work set leased_until = now() - interval '1 second'").await?;
    world.probe("acme").drain(world.worker(billing()), &[id]).await?;
    let completed = world.get(id).await?;
    gate.add_permits(1);
    stalled.shutdown().await;

    let after = world.get(id).await?;
    assert_eq!((after.state, after.version), (State::Completed, completed.version));
    assert_eq!(world.effects().await?, ["m1"]);
    assert_eq!(world.count("postroom.attempt where not crashed").await?, 0);
    world.assert_counts_are_exact().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_that_aborts_the_process_dies_alone() -> Result<()> {
    if let Some(url) = Child::url() {
        let poisoned = async |tx: &mut Tx, message: Envelope| {
            if message.message_id.as_str() == "m50" {
                std::process::abort();
            }
            record(tx, message).await
        };
        let policy = Policy { deadline: Some(PATIENCE), ..one_attempt() };
        let worker =
            Postroom::connect(&url).await?.worker().consumer(Consumer::new("billing").on_any(poisoned).policy(policy));
        return Ok(worker.run(std::future::pending::<()>()).await?);
    }
    let world = World::new().await?;
    world.accept_many(&["acme"], 100).await?;
    let spawn = || Child::spawn("crashes::a_message_that_aborts_the_process_dies_alone", world.db.url(), &[]);

    let (mut child, mut aborts) = (spawn()?, 0);
    until("all work has ended", async || {
        if child.exited()?.is_some() {
            aborts += 1;
            world.end_leases().await?;
            child = spawn()?;
        }
        Ok(world.count("postroom.work").await? == 0)
    })
    .await?;

    let dead = "select message_id || ': ' || cause from postroom.summary where state = 'DEAD'";
    assert_eq!(world.column::<String>(dead).await?, ["m50: worker crashed"]);
    world.assert_one_effect_each(99).await?;
    assert_eq!(aborts, 3);
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn a_lease_runs_out_by_itself_and_costs_no_attempt() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    world.sql("select postroom.claim('billing', lease => '50 milliseconds')").await?;

    world.probe("acme").drain(world.worker(billing().policy(one_attempt())), &[id]).await?;

    assert_eq!(world.column::<bool>("select crashed from postroom.attempt").await?, [true]);
    assert_eq!(world.get(id).await?.attempts, 1);
    Ok(())
}

#[tokio::test]
async fn a_shutdown_lets_running_handlers_finish_and_starts_no_more() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme", "globex"], 10).await?;
    let gate = Arc::new(Semaphore::new(0));
    let worker = world
        .worker(gated(&gate, Policy { concurrency: 2, ..Policy::default() }))
        .drain_limit(PATIENCE)
        .start()
        .await?;
    wait_for_handlers(&world, 2).await?;

    tokio::join!(biased; worker.shutdown(), async { gate.add_permits(10) });

    assert_eq!(world.count("effects").await?, 2);
    assert_eq!(world.count("postroom.status where state = 'PENDING' and attempts = 0").await?, 8);
    assert_eq!(world.count("postroom.worker").await?, 0);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shutdown_gives_back_what_was_claimed_ahead() -> Result<()> {
    let world = World::new().await?;
    world.accept_many(&["acme"], 3000).await?;
    let worker = world.worker(billing()).start().await?;
    until("it is at speed", async || Ok(world.count("effects").await? > 100)).await?;

    worker.shutdown().await;

    assert_eq!(world.count("postroom.work where state <> 'PENDING'").await?, 0);
    assert_eq!(world.count("postroom.attempt").await?, 0);
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn a_handler_that_outlasts_the_drain_limit_is_rolled_back_and_given_back() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let stuck = gated(&Arc::new(Semaphore::new(0)), one_attempt());
    let worker = world.worker(stuck).drain_limit(Duration::from_millis(10)).start().await?;
    wait_for_handlers(&world, 1).await?;

    worker.shutdown().await;

    let after = world.get(id).await?;
    assert_eq!((after.state, after.attempts, world.count("effects").await?), (State::Pending, 0, 0));
    Ok(())
}

#[tokio::test]
#[ignore = "needs faketime"]
async fn a_worker_whose_clock_is_an_hour_off_works_the_same() -> Result<()> {
    if let Some(url) = Child::url() {
        let postroom = Postroom::connect(&url).await?;
        let now: chrono::DateTime<chrono::Utc> = sqlx::query_scalar("select now()").fetch_one(postroom.pool()).await?;
        assert!((chrono::Utc::now() - now).abs().num_minutes() >= 55, "the clock is not off");
        let once_failing = async |tx: &mut Tx, message: Envelope| match message.message_id.as_str() {
            "fails" => Err(postroom::Failure::retry("no").after(Duration::from_secs(1800))),
            _ => record(tx, message).await,
        };
        postroom.worker().consumer(Consumer::new("billing").on_any(once_failing)).run_once().await?;
        return Ok(());
    }
    for offset in ["+1h", "-1h"] {
        let world = World::new().await?;
        world.accept("acme", "held by another").await?;
        world.sql("select postroom.claim('billing', lease => '30 minutes')").await?;
        world.sql("select postroom.accept('acme', 'shop', 'billing', 'later', 'paid', '1', not_before => now() + '30 minutes')").await?;
        world.accept("acme", "due").await?;
        world.accept("acme", "fails").await?;

        let wrapper = ["FAKETIME_DONT_FAKE_MONOTONIC=1", "faketime", "-f", offset];
        let child =
            Child::spawn("crashes::a_worker_whose_clock_is_an_hour_off_works_the_same", world.db.url(), &wrapper)?;
        assert!(child.wait().await?.success());

        assert_eq!(world.effects().await?, ["due"]);
        assert_eq!(
            world.count("postroom.work where due_at between now() + '20 minutes' and now() + '30 minutes'").await?,
            2
        );
        assert_eq!(world.count("postroom.work where state = 'PROCESSING' and version = 2").await?, 1);
    }
    Ok(())
}
