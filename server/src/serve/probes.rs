use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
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
    match tokio::time::timeout(PATIENCE, postroom.ready()).await.map_err(Error::from).flatten() {
        Ok(()) => Ok("ready\n"),
        Err(Error::Setup(why)) => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, "not_ready", why)),
        Err(error) => Err(error.into()),
    }
}
