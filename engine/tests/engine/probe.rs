//! The test helpers that ship to users.

use std::time::Duration;

use postroom::testing::WaitError;
use postroom::{Consumer, State};
use tokio_util::sync::CancellationToken;

use crate::kit::*;

#[tokio::test]
async fn a_drain_gives_up_on_a_dead_message_and_shows_no_payload_error_or_tenant() -> Result<()> {
    let world = World::new().await?;
    let id = world.postroom.accept(receipt!("acme", "m1", "\"private\"").build()?).await?.id;

    let error =
        world.probe("acme").drain(world.worker(Consumer::new("billing").on_any(refuse)), &[id]).await.unwrap_err();

    assert_eq!(error.to_string(), format!("a message will not complete: {id} is DEAD after 1 attempts"));
    let shown = format!("{error:?}");
    assert!(["private", "secret", "acme"].iter().all(|word| !shown.contains(word)), "{shown}");
    Ok(())
}

#[tokio::test]
async fn a_wait_ends_at_its_time_out_or_when_cancelled() -> Result<()> {
    let world = World::new().await?;
    let id = world.accept("acme", "m1").await?;
    let brief = |name| world.probe(name).timeout(Duration::from_millis(30)).poll_interval(Duration::from_millis(5));

    assert_says(
        brief("acme").wait_for(id, State::Completed).await.unwrap_err().to_string(),
        "is PENDING after 0 attempts",
    );
    assert_says(
        brief("globex").wait_for(id, State::Pending).await.unwrap_err().to_string(),
        "does not exist in this tenant",
    );

    let cancel = CancellationToken::new();
    cancel.cancel();
    assert!(matches!(
        world.probe("acme").cancel_on(cancel).wait_for(id, State::Completed).await,
        Err(WaitError::Cancelled)
    ));
    Ok(())
}

#[tokio::test]
async fn events_lists_one_tenants_outbox_in_order() -> Result<()> {
    let world = World::new().await?;
    for (name, body) in [("acme", "1"), ("globex", "2"), ("acme", "3")] {
        world.emit(event!("7", body).tenant(name).build()?).await?;
    }

    let bodies: Vec<u8> =
        world.probe("acme").events().await?.iter().map(|event| event.json()).collect::<Result<_, _>>()?;

    assert_eq!(bodies, [1, 3]);
    Ok(())
}
