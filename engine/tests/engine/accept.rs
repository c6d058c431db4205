use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use futures_util::future::try_join_all;
use postroom::admin::What;
use postroom::{Error, NewReceipt, Outcome, Postroom, State};

use crate::kit::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_copies_at_once_leave_one_receipt_and_one_effect() -> Result<()> {
    let world = World::new().await?;
    let doors = [world.postroom.clone(), world.other_process().await?, world.other_process().await?];
    let copy = receipt!("acme", "m1").build()?;

    let answers = try_join_all((0..100).map(|n| doors[n % 3].accept(copy.clone()))).await?;
    world.work().await?;

    assert_eq!(answers.iter().filter(|answer| answer.outcome == Outcome::Accepted).count(), 1);
    assert_eq!(answers.iter().filter(|answer| answer.outcome == Outcome::Duplicate).count(), 99);
    assert!(answers.iter().all(|answer| answer.id == answers[0].id));
    assert_eq!(world.effects().await?, ["m1"]);
    let timeline = world.tenant("acme").timeline(answers[0].id).await?;
    assert!(timeline.iter().any(|moment| matches!(moment.what, What::Duplicates { count: 99, .. })));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn in_a_race_of_two_bodies_each_copy_is_a_duplicate_or_a_conflict() -> Result<()> {
    let world = World::new().await?;
    let race = (0..40).map(async |n| {
        let mut tx = world.pool().begin().await?;
        let answer = postroom::accept(&mut tx, receipt!("acme", "m1", (n % 2).to_string()).build()?).await?;
        tx.commit().await?;
        anyhow::Ok((n % 2, answer.outcome))
    });
    let answers = try_join_all(race).await?;

    let winners: Vec<_> = answers.iter().filter(|(_, outcome)| *outcome == Outcome::Accepted).collect();
    assert_eq!(winners.len(), 1);
    for (body, outcome) in &answers {
        assert_eq!(*outcome == Outcome::Conflict, *body != winners[0].0);
    }
    Ok(())
}

#[tokio::test]
async fn tenant_source_and_consumer_are_each_part_of_the_identity() -> Result<()> {
    let world = World::new().await?;
    let answers = world
        .postroom
        .accept_batch(vec![
            receipt!("acme", "m1").build()?,
            receipt!("Acme", "m1").build()?,
            receipt!("_global", "m1").build()?,
            receipt_of("bank", "billing", "paid")?,
            receipt_of("shop", "shipping", "paid")?,
        ])
        .await?;

    let answers: Vec<_> = answers.into_iter().collect::<Result<_, _>>()?;
    assert!(answers.iter().all(|answer| answer.outcome == Outcome::Accepted));
    assert_eq!(answers.iter().map(|answer| answer.id).collect::<HashSet<_>>().len(), 5);
    Ok(())
}

#[tokio::test]
async fn other_content_is_a_conflict_in_every_state_and_changes_nothing() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let mut met = Vec::new();
    let mut expect_conflict = async || {
        let before = world.get(id).await?;
        let answer = world.postroom.accept(receipt!("acme", "m1", "[1]").build()?).await?;
        let after = world.get(id).await?;
        assert_eq!((answer.outcome, answer.id, answer.state), (Outcome::Conflict, id, before.state));
        assert_eq!((after.state, after.version), (before.state, before.version));
        assert_eq!(world.tenant("acme").payload(id, None).await?.bytes, "{}");
        met.push(after.state);
        anyhow::Ok(after.version)
    };

    expect_conflict().await?;
    world.sql("select postroom.claim('billing')").await?;
    expect_conflict().await?;
    world.sql("select postroom.fail(id, lease, 'no', retry_after => '0') from postroom.work").await?;
    expect_conflict().await?;
    world.kill_all().await?;
    world.tenant("acme").discard(id, expect_conflict().await?, "junk").await?;
    world.tenant("acme").requeue(id, expect_conflict().await?, None).await?;
    world.work().await?;
    expect_conflict().await?;

    met.sort();
    assert_eq!(met, State::ALL);
    Ok(())
}

#[tokio::test]
async fn ten_different_conflicting_bodies_are_kept_and_no_more() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    for n in [1, 1].into_iter().chain(2..=14) {
        world.postroom.accept(receipt!("acme", "m1", n.to_string()).build()?).await?;
    }

    assert_eq!(world.count("postroom.conflict").await?, 10);
    assert_eq!(world.tenant("acme").conflict_payload(id, 2, None).await?.bytes, "2");
    Ok(())
}

fn with_oversized_headers(message_id: &str) -> postroom::Result<NewReceipt> {
    receipt!("acme", message_id).headers(BTreeMap::from([("a".into(), "x".repeat(20_000))])).build()
}

#[tokio::test]
async fn each_item_of_a_batch_gets_its_own_result() -> Result<()> {
    let world = World::new().await?;
    world.accept("acme", "old").await?;
    let batch = vec![
        receipt!("acme", "new").build()?,
        receipt!("acme", "old").build()?,
        with_oversized_headers("bad")?,
        receipt!("acme", "old", "[]").build()?,
        receipt!("acme", "new").build()?,
    ];

    let results = world.postroom.accept_batch(batch).await?;

    let said: Vec<_> = results
        .into_iter()
        .map(|result| result.map_or_else(|e| field_of::<()>(Err(e)), |a| a.outcome.to_string()))
        .collect();
    assert_eq!(said, ["accepted", "duplicate", "headers", "conflict", "duplicate"]);
    assert!(world.postroom.accept_batch(Vec::new()).await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn one_callers_bad_or_blocked_message_never_fails_anothers() -> Result<()> {
    let world = World::new().await?;
    let mut open = world.pool().begin().await?;
    postroom::accept(&mut open, receipt!("acme", "held").build()?).await?;

    let blocked = world.postroom.accept(receipt!("acme", "held").build()?);
    let others = async {
        let bad = world.postroom.accept(with_oversized_headers("bad")?);
        let (bad, good) = tokio::join!(bad, world.accept("acme", "good"));
        assert_eq!(field_of(bad), "headers");
        good?;
        anyhow::Ok(open.commit().await?)
    };
    let (blocked, others) = tokio::join!(blocked, others);

    others?;
    assert_eq!(blocked?.outcome, Outcome::Duplicate);
    Ok(())
}

#[tokio::test]
async fn a_full_backlog_pushes_back_on_new_messages_only() -> Result<()> {
    let world = World::new().await?;
    world.tenant("acme").set_backlog_cap(Some(2)).await?;
    world.accept_many(&["acme"], 2).await?;

    assert!(matches!(world.postroom.accept(receipt!("acme", "m3").build()?).await, Err(Error::BacklogFull)));
    assert_eq!(sqlstate(world.sql("select postroom.accept('acme', 's', 'c', 'm', 't', '1')").await), "PR006");
    assert_eq!(world.postroom.accept(receipt!("acme", "m1").build()?).await?.outcome, Outcome::Duplicate);
    world.accept("globex", "m3").await?;

    world.work().await?;
    assert_eq!(world.postroom.accept(receipt!("acme", "m3").build()?).await?.outcome, Outcome::Accepted);
    Ok(())
}

#[tokio::test]
async fn an_exhausted_pool_gives_an_error_and_the_retry_works() -> Result<()> {
    let world = World::new().await?;
    let options = Postroom::pool_options().max_connections(1).acquire_timeout(Duration::from_secs(2));
    let postroom = Postroom::new(options.connect(world.db.url()).await?).await?;

    let hog = postroom.pool().acquire().await?;
    let refused = postroom.accept(receipt!("acme", "m1").build()?).await;
    drop(hog);

    assert!(matches!(refused, Err(Error::Unavailable(_))), "{refused:?}");
    assert_eq!(postroom.accept(receipt!("acme", "m1").build()?).await?.outcome, Outcome::Accepted);
    Ok(())
}

#[tokio::test]
async fn accept_and_emit_commit_durably_and_leave_the_callers_context_alone() -> Result<()> {
    let world = World::new().await?;
    for call in ["accept('acme', 's', 'c', 'm', 't', '1')", "emit('acme', 'order', '1', 't', '1')"] {
        let mut tx = world.begin_as("app", None).await?;
        let statements = format!("set local synchronous_commit = off; select postroom.{call}");
        sqlx::raw_sql(sqlx::AssertSqlSafe(statements)).execute(&mut *tx).await?;

        let after = sqlx::query_as(
            "select current_setting('synchronous_commit'), postroom.current_tenant(), current_setting('enable_seqscan')",
        );
        let after: (String, Option<String>, String) = after.fetch_one(&mut *tx).await?;
        assert_eq!(after, ("on".into(), None, "on".into()));
    }
    Ok(())
}

#[tokio::test]
async fn an_accept_in_a_transaction_that_rolls_back_leaves_nothing() -> Result<()> {
    let world = World::new().await?;
    let mut tx = world.pool().begin().await?;
    postroom::accept(&mut tx, receipt!("acme", "m1").ordering_key("k").build()?).await?;
    tx.rollback().await?;

    assert_eq!(world.work().await?, 0);
    assert_eq!(world.postroom.accept(receipt!("acme", "m1").build()?).await?.outcome, Outcome::Accepted);
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn prepared_accepts_and_emits_outlive_new_columns_and_attributes() -> Result<()> {
    let world = World::new().await?;
    let mut connection = world.pool().acquire().await?;
    let mut write = async |id: &str| {
        let mut tx = sqlx::Connection::begin(&mut *connection).await?;
        let headers = BTreeMap::from([("id".to_owned(), id.to_owned())]);
        postroom::accept(&mut tx, receipt!("acme", id).headers(headers.clone()).build()?).await?;
        postroom::emit(&mut tx, event!(id).tenant("acme").headers(headers).build()?).await?;
        let in_sql = "select postroom.accept('acme', 'sql', 'billing', $1, 'paid', '1', ordering_key => 'key'),
                             postroom.emit('acme', 'order', $1, 'paid', '1')";
        sqlx::query(in_sql).bind(id).execute(&mut *tx).await?;
        anyhow::Ok(tx.commit().await?)
    };
    write("before").await?;

    for name in ["new_receipt", "new_event"] {
        world.as_superuser(format!("alter type postroom.{name} add attribute later text")).await?;
    }
    for name in ["envelope", "event"] {
        world.as_superuser(format!("alter table postroom.{name} add column later integer not null default 1")).await?;
    }
    write("after").await?;

    let stored: Vec<String> =
        world.column("select concat_ws(' ', kind, headers ->> 'id') from postroom.envelope order by id").await?;
    let of_one = |id| [format!("receipt {id}"), format!("event {id}"), "receipt".into(), "event".into()];
    assert_eq!(stored, [of_one("before"), of_one("after")].concat());
    Ok(())
}
