//! Replays in bulk.

use postroom::admin::{Paging, RunAction, RunState};
use postroom::{Consumer, Envelope, Tx, Version};

use super::{all, finished, start, wait_for};
use crate::kit::*;

#[tokio::test]
async fn replaying_all_again_takes_each_original_once_and_a_replay_only_if_it_is_picked() -> Result<()> {
    let world = World::new().await?;
    let admin = world.admin();
    world.accept_many(&["acme", "globex"], 4).await?;
    world.work().await?;
    let _worker = world.worker(billing()).start().await?;

    let first = wait_for(&world, start(&admin, &all(RunAction::Replay)).await?, finished).await?;
    let second = wait_for(&world, start(&admin, &all(RunAction::Replay)).await?, finished).await?;
    assert_eq!((first.frozen, second.frozen, world.count("effects").await?), (4, 4, 12));

    let replay = admin.run_items(first.id, None, Paging::default()).await?.items[0].result.unwrap();
    let version = world.value(format!("select version from postroom.status where id = '{replay}'")).await?;
    assert_eq!(admin.preview_run(&all(RunAction::Replay).ids(vec![(replay, Version(version))])).await?.frozen, 1);
    Ok(())
}

#[tokio::test]
async fn with_the_bug_unfixed_a_replay_of_ordered_messages_stops_after_its_sample() -> Result<()> {
    let dies = Consumer::new("billing").on_any(refuse);
    let retries = Consumer::new("billing").on_any(async |_: &mut Tx, _: Envelope| Err("card 7 still fails".into()));
    for still_broken in [dies, retries] {
        let world = World::new().await?;
        let ordered =
            "select postroom.accept('acme', 'shop', 'billing', 'm' || n, 'paid', '{}', ordering_key => 'k' || n % 2)
                       from generate_series(1, 300) n";
        world.sql(ordered).await?;
        let complete = "select count(postroom.complete(id, lease)::text) from postroom.claim('billing', 2)";
        while world.value::<i64>(complete).await? > 0 {}
        let _worker = world.worker(still_broken).start().await?;

        let id = start(&world.admin(), &all(RunAction::Replay)).await?;
        let run = wait_for(&world, id, |run| run.state != RunState::Running).await?;

        assert_eq!((run.state, run.totals.not_started), (RunState::Stopped, 280));
        assert_says(
            run.stop_reason.unwrap(),
            "20 of the last 20 failed again or wait behind a failing message of their ordering key, most often with: card",
        );
    }
    Ok(())
}
