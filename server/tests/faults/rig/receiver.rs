use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::post;
use bytes::Bytes;
use rand::Rng;
use rand::rngs::StdRng;
use tokio::net::TcpListener;
use uuid::Uuid;

use super::Plan;
use super::endpoints::Verifier;
use super::ledger::Delivered;
use super::neighbours::{HANGING, Sign};
use super::world::World;

/// A webhook endpoint that now and then refuses an event, or keeps it and says that it failed.
pub async fn run(world: Arc<World>, socket: TcpListener, plan: Plan, random: StdRng) {
    let random = Arc::new(Mutex::new(random));
    let (trouble_one_in, verifier) =
        (plan.trouble_one_in, plan.endpoints.then(|| Arc::new(Mutex::new(Verifier::start()))));
    let receive = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        let endpoint = uri.path().strip_prefix("/events/").unwrap_or_default().to_owned();
        if verifier.is_some_and(|verifier| !verifier.lock().unwrap().verifies(&endpoint, &headers, &body)) {
            world.ledger().surprises.push(format!("the library refuses a signature for {endpoint}"));
        }
        let event = Delivered { endpoint, ..serde_json::from_slice(&body).unwrap() };
        if HANGING.contains(&event.tenant.as_str()) && *world.receiver_hangs.borrow() {
            world.ledger().signs.insert(Sign::ReceiverHung);
            world.receiver_hangs.subscribe().wait_for(|hangs| !hangs).await.unwrap();
            return StatusCode::GATEWAY_TIMEOUT;
        }
        // A retry would hide whether the quiet tenant waited for anyone else.
        let luck = if event.tenant == "quiet" { 2 } else { random.lock().unwrap().random_range(0..trouble_one_in) };
        if luck > 0 {
            let id: Uuid = headers["webhook-id"].to_str().unwrap().parse().unwrap();
            world.ledger().probes.extend((event.tenant == "quiet").then_some(id));
            world.ledger().deliveries.push((id, event));
        }
        if luck > 1 { StatusCode::NO_CONTENT } else { StatusCode::INTERNAL_SERVER_ERROR }
    };
    axum::serve(socket, Router::new().fallback_service(post(receive))).await.unwrap();
}
