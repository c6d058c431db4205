//! Discarding a message that has not ended, from any place in its ordering key.

use postroom::{Error, Id, Outcome, State, Version};

use crate::kit::*;

async fn line_of(world: &World, length: usize) -> Result<Vec<Id>> {
    let mut ids = Vec::new();
    for n in 0..length {
        ids.push(world.accept_keyed(&n.to_string(), "k").await?);
    }
    Ok(ids)
}

async fn discard(world: &World, id: Id) -> Result<()> {
    world.tenant("acme").discard(id, world.get(id).await?.version, "junk").await?;
    Ok(())
}

#[tokio::test]
async fn the_rest_of_a_line_runs_in_order_whichever_places_are_discarded() -> Result<()> {
    let world = World::new().await?;
    for discarded in 1..16 {
        let (mut ids, mut kept) = (Vec::new(), Vec::new());
        for place in 0..4 {
            let name = format!("{discarded}-{place}");
            ids.push(world.accept_keyed(&name, "k").await?);
            kept.extend((discarded & (1 << place) == 0).then(|| (name, ids[place])));
        }
        for place in (0..4).rev().filter(|place| discarded & (1 << place) != 0) {
            discard(&world, ids[place]).await?;
        }
        if let Some((_, head)) = kept.first() {
            assert_eq!(world.get(*head).await?.held_behind, kept.len() as i64 - 1);
        }

        world.work().await?;
        assert!(world.effects().await?.iter().eq(kept.iter().map(|(name, _)| name)), "{discarded:04b}");
        world.assert_no_lines().await?;
        world.sql("delete from effects").await?;
    }
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn a_retrying_head_that_is_discarded_frees_its_key_and_still_deduplicates() -> Result<()> {
    let world = World::new().await?;
    let ids = line_of(&world, 2).await?;
    world.sql("select postroom.fail(id, lease, 'no', retry_after => '1 hour', cause => 'bank') from postroom.claim('billing')").await?;

    discard(&world, ids[0]).await?;
    world.work().await?;

    let discarded = world.get(ids[0]).await?;
    assert_eq!((discarded.state, discarded.attempts, discarded.cause.as_deref()), (State::Discarded, 1, Some("bank")));
    assert_eq!(world.postroom.accept(receipt!("acme", "0").build()?).await?.outcome, Outcome::Duplicate);
    assert_eq!(world.effects().await?, ["1"]);
    world.assert_counts_are_exact().await
}

#[tokio::test]
async fn a_discard_waits_for_no_writer_and_strands_none_of_its_messages() -> Result<()> {
    let world = World::new().await?;
    let ids = line_of(&world, 3).await?;
    let mut writer = world.pool().begin().await?;
    postroom::accept(&mut writer, receipt!("acme", "late").ordering_key("k").build()?).await?;

    for place in [2, 0, 1] {
        discard(&world, ids[place]).await?;
    }
    writer.commit().await?;
    world.work().await?;

    assert_eq!(world.effects().await?, ["late"]);
    world.assert_no_lines().await
}

#[tokio::test]
async fn a_head_that_completes_during_the_discard_of_its_successor_passes_over_it() -> Result<()> {
    let world = World::new().await?;
    let ids = line_of(&world, 3).await?;
    world.sql("select from postroom.claim('billing')").await?;
    let mut discarding = world.begin_as("console", Some("acme")).await?;
    sqlx::query("select postroom.discard($1, 1, 'junk')").bind(ids[1]).execute(&mut *discarding).await?;

    let completion = world.sql("select postroom.complete(id, lease) from postroom.work where lease is not null");
    let commit = async {
        world.wait_until_blocked().await?;
        anyhow::Ok(discarding.commit().await?)
    };
    tokio::try_join!(async { Ok(completion.await?) }, commit)?;
    world.work().await?;

    assert_eq!(world.effects().await?, ["2"]);
    world.assert_no_lines().await
}

#[tokio::test]
async fn a_message_that_becomes_the_head_during_its_discard_passes_the_key_on() -> Result<()> {
    let world = World::new().await?;
    let ids = line_of(&world, 3).await?;
    let mut completing = world.pool().begin().await?;
    sqlx::query("select postroom.complete(id, lease) from postroom.claim('billing')").execute(&mut *completing).await?;

    let discarding = async {
        let mut tx = world.begin_as("console", Some("acme")).await?;
        sqlx::query("select postroom.discard($1, 1, 'junk')").bind(ids[1]).execute(&mut *tx).await?;
        anyhow::Ok(tx.commit().await?)
    };
    let commit = async {
        world.wait_until_blocked().await?;
        anyhow::Ok(completing.commit().await?)
    };
    tokio::try_join!(discarding, commit)?;
    world.work().await?;

    assert_eq!(world.effects().await?, ["2"]);
    world.assert_no_lines().await
}

#[tokio::test]
async fn a_message_that_a_worker_has_claimed_since_is_not_discarded() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    world.sql("select from postroom.claim('billing')").await?;

    assert!(matches!(world.tenant("acme").discard(id, Version(1), "junk").await, Err(Error::Stale(_))));
    assert_says(refusal(world.tenant("acme").discard(id, Version(2), "junk").await), "the message is PROCESSING");
    Ok(())
}
