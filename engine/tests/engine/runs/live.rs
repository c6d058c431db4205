//! Runs over messages that workers can still move.

use postroom::State;
use postroom::admin::ItemStatus::{Changed, Completed, NotStarted, Retrying};
use postroom::admin::{RunAction, RunState};
use postroom::{Consumer, Envelope, Tx};

use super::{all, finished, start, totals, wait_for};
use crate::kit::*;

const FAIL_DUE: &str =
    "select postroom.fail(id, lease, 'bad deploy', retry_after => '1 hour') from postroom.claim('billing', 1000)";

/// Sixty payments in thirty tenants, each an hour from its next attempt.
async fn with_retrying() -> Result<World> {
    let world = World::new().await?;
    flood(&world, "'t' || n % 30", 60).await?;
    world.sql(FAIL_DUE).await?;
    Ok(world)
}

#[tokio::test]
async fn one_run_recovers_what_went_on_failing_after_its_preview_and_leaves_what_an_operator_moved() -> Result<()> {
    let world = with_retrying().await?;
    assert_says(refusal(world.admin().preview_run(&all(RunAction::Requeue)).await), "no message matches");
    let request = all(RunAction::Requeue).failing(true).cause("bad deploy".to_owned());
    let draft = world.admin().preview_run(&request).await?;
    assert_eq!((draft.frozen, draft.live, draft.tenants.len()), (60, 60, 30));

    // Each has another attempt. One dies of it, one completes, and a colleague discards one that died.
    world
        .sql(
            "update postroom.work set due_at = now();
             select case when message_id = '1' then postroom.complete(id, lease)::text
                         else postroom.fail(id, lease, 'bad deploy', message_id in ('2', '3'), '1 hour') end
             from postroom.claim('billing', 1000)",
        )
        .await?;
    let moved = world.admin().search("3").await?.items.remove(0);
    world.tenant("t3").discard(moved.id, moved.version, "by hand").await?;
    let _worker = world.worker(billing()).start().await?;
    world.admin().start_run(draft.id, "rolled back").await?;
    let run = wait_for(&world, draft.id, finished).await?;

    assert_eq!((totals(&run), run.cause.as_deref()), (vec![(Completed, 59), (Changed, 1)], Some("bad deploy")));
    world.assert_one_effect_each(58).await?;
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn with_the_bug_unfixed_a_retry_stops_after_its_sample() -> Result<()> {
    let world = with_retrying().await?;
    let broken = Consumer::new("billing").on_any(async |_: &mut Tx, _: Envelope| Err("still broken".into()));
    let _worker = world.worker(broken).start().await?;

    let id = start(&world.admin(), &all(RunAction::Requeue).state(State::Retryable)).await?;
    let run = wait_for(&world, id, |run| run.state == RunState::Stopped).await?;

    assert_eq!(totals(&run), [(Retrying, 6), (NotStarted, 54)]);
    Ok(())
}

#[tokio::test]
async fn a_state_that_the_action_does_not_fit_is_an_error() -> Result<()> {
    let world = with_retrying().await?;
    for (request, field) in [
        (all(RunAction::Requeue).state(State::Pending), "state"),
        (all(RunAction::Discard).state(State::Completed).tenant(tenant("t1")), "state"),
        (all(RunAction::Replay).failing(true), "failing"),
    ] {
        assert_eq!(field_of(world.admin().preview_run(&request).await), field);
    }
    Ok(())
}

#[tokio::test]
async fn a_discard_takes_the_pending_and_the_retrying_and_waits_for_an_attempt_under_way() -> Result<()> {
    let world = with_retrying().await?;
    let running = world.accept("acme", "running").await?;
    world.accept_keyed("head", "k").await?;
    world.accept_keyed("behind", "k").await?;
    let pending = world.admin().preview_run(&all(RunAction::Discard).state(State::Pending)).await?.id;
    world.sql("select postroom.claim('billing', lease => '1 hour')").await?;
    let _upkeep = world.worker(Consumer::new("other").on_any(record)).start().await?;

    let retrying = start(&world.admin(), &all(RunAction::Discard).failing(true)).await?;
    assert_eq!(totals(&wait_for(&world, retrying, finished).await?), [(Completed, 60)]);

    world.admin().start_run(pending, "test payments").await?;
    until("the run comes to it", async || Ok(world.count("postroom.run_item where status = 'released'").await? == 1))
        .await?;
    assert_eq!(world.get(running).await?.state, State::Processing);
    world
        .sql(
            "select postroom.fail(id, lease, 'no', retry_after => '1 hour') from postroom.work where lease is not null",
        )
        .await?;

    assert_eq!(totals(&wait_for(&world, pending, finished).await?), [(Completed, 3)]);
    assert_eq!(world.count("postroom.work").await?, 0);
    world.assert_counts_are_exact().await
}
