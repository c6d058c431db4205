//! Sends the audit's checkpoints out through the outbox, so that a copy is kept beyond the database's reach.

use std::time::Duration;

use postroom::admin::{Channel, Principal};
use postroom::{DestinationName, NewEvent, Payload, Postroom, Tenant};

/// The longest wait after a failure, or while nothing is sealed yet.
const RETRY: Duration = Duration::from_secs(10);

pub async fn send_every(interval: Duration, postroom: Postroom, destination: DestinationName) {
    loop {
        let sent = send(&postroom, &destination).await.unwrap_or_else(|error| {
            tracing::warn!(%error, "could not send the audit's checkpoint; trying again");
            false
        });
        tokio::time::sleep(if sent { interval } else { interval.min(RETRY) }).await;
    }
}

/// Returns whether there was anything to send.
async fn send(postroom: &Postroom, destination: &DestinationName) -> anyhow::Result<bool> {
    let checkpoint = postroom.admin(Principal::trusted("postroom", Channel::Library)).audit_checkpoint(None).await?;
    if checkpoint.rows == 0 {
        return Ok(false);
    }
    let event = NewEvent::builder()
        .tenant(Tenant::global().as_str())
        .destination(destination.as_str())
        .aggregate_type("audit")
        .aggregate_id(checkpoint.rows.to_string())
        .event_type("audit.checkpoint")
        // Every replica sends, and an audit that has not grown has the same checkpoint.
        .idempotency_key(format!("{}{}", checkpoint.hash, checkpoint.signature.as_deref().unwrap_or_default()))
        .payload(Payload::json(&checkpoint)?)
        .build()?;
    let mut tx = postroom.pool().begin().await?;
    postroom::emit(&mut tx, event).await?;
    tx.commit().await?;
    Ok(true)
}
