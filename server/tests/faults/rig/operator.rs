//! Requeues whatever is DEAD, and replays what has just completed, through the HTTP API.

use std::sync::Arc;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::ledger::Action;
use super::senders::TENANTS;
use super::world::World;

const KINDS: [&str; 2] = ["receipts", "events"];
const ROUND: Duration = Duration::from_millis(300);

pub async fn requeue(world: Arc<World>, stop: CancellationToken) {
    let mut operator = Operator { world, replica: 0 };
    while !stop.is_cancelled() {
        for kind in KINDS {
            for dead in operator.list(&format!("{kind}?state=DEAD")).await {
                operator.act("requeue", kind, &dead, json!({})).await;
            }
        }
        sleep(ROUND).await;
    }
}

pub async fn replay(world: Arc<World>, mut random: StdRng, stop: CancellationToken) {
    let mut operator = Operator { world, replica: 1 };
    for request in (0..).take_while(|_| !stop.is_cancelled()) {
        let (tenant, kind) = (TENANTS.choose(&mut random).unwrap(), KINDS.choose(&mut random).unwrap());
        let completed = operator.list(&format!("tenants/{tenant}/{kind}?state=COMPLETED&limit=1")).await;
        // A copy of a held message would stand at the gate in place of the next one.
        for message in completed.iter().filter(|message| !message["event_type"].as_str().unwrap().starts_with("held")) {
            operator.act("replay", kind, message, json!({ "request_id": request.to_string() })).await;
        }
        sleep(ROUND).await;
    }
}

struct Operator {
    world: Arc<World>,
    replica: usize,
}

impl Operator {
    async fn list(&mut self, path: &str) -> Vec<Value> {
        let (_, page) = self.world.insist(&mut self.replica, &self.world.admin_key, path, None).await;
        // Any other answer is in the ledger as a surprise.
        serde_json::from_slice::<Value>(&page).unwrap_or_default()["items"].as_array().cloned().unwrap_or_default()
    }

    async fn act(&mut self, verb: &'static str, kind: &str, message: &Value, mut body: Value) {
        let (subject, version) = (message["id"].as_str().unwrap().to_owned(), message["version"].as_i64().unwrap());
        (body["version"], body["reason"]) = (version.into(), "a drill".into());
        let path = format!("tenants/{}/{kind}/{subject}/{verb}", message["tenant"].as_str().unwrap());
        let (status, _) =
            self.world.insist(&mut self.replica, &self.world.admin_key, &path, Some(body.to_string())).await;
        self.world.ledger().actions.push(Action { verb, subject, version, confirmed: status < 300 });
    }
}
