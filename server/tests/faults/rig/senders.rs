use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;
use serde::Deserialize;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::ledger::Ack;
use super::world::World;
use super::{Plan, REPLICAS};

pub const TENANTS: [&str; 4] = ["acme", "globex", "initech", "umbrella"];

pub struct Message {
    pub tenant: &'static str,
    pub id: String,
    pub event_type: &'static str,
    pub ordering_key: Option<String>,
    /// In place of the payload that the checker expects.
    pub payload: Option<String>,
}

#[derive(Deserialize)]
struct Accepted {
    id: Uuid,
}

/// Sends one message after another. Every tenant's senders use the same ids and ordering keys.
pub async fn run(world: Arc<World>, number: usize, plan: Plan, mut random: StdRng, stop: CancellationToken) {
    let (tenant, name) = (TENANTS[number % TENANTS.len()], number / TENANTS.len());
    let mut replica = number;
    for serial in 0.. {
        while world.backlog_is_long.load(Ordering::Relaxed) && !stop.is_cancelled() {
            sleep(Duration::from_millis(50)).await;
        }
        if stop.is_cancelled() {
            return;
        }
        let event_type = match random.random_range(0..plan.trouble_one_in) {
            0 => "poison",
            1 => "flaky",
            _ if random.random_ratio(1, 5) => "emitting",
            _ => "plain",
        };
        let ordering_key = random.random_ratio(1, 10).then(|| name.to_string());
        let message = Message { ordering_key, ..Message::new(tenant, format!("{name}-{serial}"), event_type) };

        message.send(&world, &mut replica).await;
        if random.random_ratio(1, 20) {
            replica = random.random_range(0..REPLICAS);
            message.send_copy(&world, &mut replica).await;
        }
        if !plan.pause.is_zero() {
            sleep(plan.pause).await;
        }
    }
}

impl Message {
    pub fn new(tenant: &'static str, id: String, event_type: &'static str) -> Self {
        Self { tenant, id, event_type, ordering_key: None, payload: None }
    }

    /// Returns the status of the acknowledgement.
    pub async fn send(&self, world: &World, replica: &mut usize) -> u16 {
        let status = self.send_copy(world, replica).await;
        world.ledger().messages += 1;
        status
    }

    pub async fn send_copy(&self, world: &World, replica: &mut usize) -> u16 {
        let Self { tenant, id, event_type, ordering_key, payload } = self;
        let payload = payload.clone().unwrap_or_else(|| format!(r#"{{"tenant":"{tenant}","id":"{id}","cents":1.10}}"#));
        let ordering_key = ordering_key.as_ref().map_or("null".into(), |key| format!("{key:?}"));
        let body = format!(
            r#"{{"source":"shop","consumer":"ledger","message_id":"{id}","event_type":"{event_type}",
                "ordering_key":{ordering_key},"payload":{payload}}}"#
        );
        let path = format!("tenants/{tenant}/receipts");
        let (status, answer) = world.insist(replica, &world.sender_key, &path, Some(body)).await;
        match (status, serde_json::from_slice::<Accepted>(&answer)) {
            (200 | 202, Ok(accepted)) => {
                world.ledger().acks.push(Ack { id: accepted.id, tenant, message_id: id.clone() });
            }
            _ => world.ledger().surprises.push(format!("{status} for {tenant} {id}: {answer:?}")),
        }
        status
    }
}
