use std::time::Duration;

use postroom::Postroom;
use postroom::ingress::Ingress;

use super::backoff::Backoff;

/// The longest that a held delivery waits once its tenant can take it.
const POLL: Duration = Duration::from_secs(1);

/// Accepts the held deliveries of every source, a batch for each tenant in turn, as the tenants can take them.
///
/// A process that has no broker source ends once none is left. Those are from a source that was removed.
pub(crate) async fn accept_held(postroom: Postroom, has_sources: bool) {
    let mut backoff = Backoff::up_to(POLL);
    loop {
        match round(&postroom.ingress()).await {
            Ok(Round::NoneHeld) if !has_sources => return,
            Ok(Round::Progress) => backoff = Backoff::up_to(POLL),
            Ok(Round::NoneHeld | Round::Stuck) => backoff.wait().await,
            Err(error) => {
                tracing::warn!(%error, "could not look for held deliveries");
                tokio::time::sleep(5 * POLL).await;
            }
        }
    }
}

enum Round {
    NoneHeld,
    Stuck,
    Progress,
}

async fn round(ingress: &Ingress) -> postroom::Result<Round> {
    let tenants = ingress.held_tenants().await?;
    let mut round = if tenants.is_empty() { Round::NoneHeld } else { Round::Stuck };
    for (tenant, _) in tenants.iter().filter(|(_, has_room)| *has_room) {
        match ingress.accept_held(tenant).await {
            Ok(true) => round = Round::Progress,
            Ok(false) => {}
            Err(error) => tracing::warn!(%tenant, %error, "could not accept held deliveries"),
        }
    }
    Ok(round)
}
