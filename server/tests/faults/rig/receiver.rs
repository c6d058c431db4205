use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use bytes::Bytes;
use rand::Rng;
use rand::rngs::StdRng;
use tokio::net::TcpListener;

use super::world::World;

/// A webhook endpoint that now and then refuses an event, or keeps it and says that it failed.
pub async fn run(world: Arc<World>, socket: TcpListener, trouble_one_in: u32, random: StdRng) {
    let random = Arc::new(Mutex::new(random));
    let receive = async move |headers: HeaderMap, body: Bytes| {
        let luck = random.lock().unwrap().random_range(0..trouble_one_in);
        if luck > 0 {
            let id = headers["webhook-id"].to_str().unwrap().parse().unwrap();
            let event = serde_json::from_slice(&body).unwrap();
            world.ledger().deliveries.push((id, event));
        }
        if luck > 1 { StatusCode::NO_CONTENT } else { StatusCode::INTERNAL_SERVER_ERROR }
    };
    axum::serve(socket, Router::new().route("/events", post(receive))).await.unwrap();
}
