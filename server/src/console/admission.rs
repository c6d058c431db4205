//! Shares the console's few database connections among browsers.

use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::COOKIE;
use axum::middleware::Next;
use axum::response::Response;
use postroom::KeyedSemaphore;
use postroom_connectors::http::{Network, Problem};

#[derive(Clone)]
pub struct Admission {
    browsers: KeyedSemaphore<(Option<Network>, Option<HeaderValue>)>,
    /// Anyone can make up cookies, and each costs a look-up.
    networks: KeyedSemaphore<Option<Network>>,
}

impl Admission {
    pub fn new() -> Self {
        Self { browsers: KeyedSemaphore::new(2, 256), networks: KeyedSemaphore::new(8, 256) }
    }
}

pub async fn admit(State(admission): State<Admission>, request: Request, next: Next) -> Result<Response, Problem> {
    // Signing in has limits of its own, which let a known browser past a flood from its address.
    if request.uri().path() == "/actions/sign-in" {
        return Ok(next.run(request).await);
    }
    let network = request.extensions().get().copied();
    let _browser = admission.browsers.acquire((network, request.headers().get(COOKIE).cloned())).await?;
    let _network = admission.networks.acquire(network).await?;
    Ok(next.run(request).await)
}
