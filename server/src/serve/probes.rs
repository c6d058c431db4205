use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use postroom::{Error, Postroom};

use crate::api::Problem;

const PATIENCE: Duration = Duration::from_secs(2);

pub fn router(postroom: Postroom) -> Router {
    Router::new()
        // Liveness leaves the database out: restarting a replica does not mend it.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(postroom)
}

async fn ready(State(postroom): State<Postroom>) -> Result<&'static str, Problem> {
    tokio::time::timeout(PATIENCE, postroom.ping()).await.map_err(|_| Error::Timeout)??;
    Ok("ready\n")
}
