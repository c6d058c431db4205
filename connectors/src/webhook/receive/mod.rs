//! The HTTP side of webhook sources.

mod answer;
mod endpoint;
mod limits;
mod tenancy;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use postroom::Postroom;
use postroom::ingress::{self, RefusalCounter, Routers};
use tracing::Instrument;

use super::sender::Request;
use super::{Sender, WebhookSource, refusal};
use crate::Error;
use crate::http::{Bodies, Holder, Problem};
use answer::Answer;
pub use answer::Arrival;
use endpoint::Endpoint;
pub use limits::IngressLimits;

/// The webhook sources of one process, which share one budget of memory.
pub(crate) struct Hooks {
    postroom: Postroom,
    endpoints: HashMap<String, Arc<Endpoint>>,
    limits: IngressLimits,
    bodies: Bodies,
    refusals: RefusalCounter,
}

impl Hooks {
    pub fn new(postroom: &Postroom, refusals: RefusalCounter, limits: IngressLimits) -> Result<Self, Error> {
        Ok(Self { postroom: postroom.clone(), endpoints: HashMap::new(), limits, bodies: limits.bodies()?, refusals })
    }

    pub async fn add(&mut self, source: WebhookSource) -> Result<(), Error> {
        let endpoint = Endpoint::new(&self.postroom, source).await?;
        self.limits.check_room_for(endpoint.max_bytes)?;
        let name = endpoint.name.to_string();
        self.endpoints.insert(name, Arc::new(endpoint));
        Ok(())
    }

    pub fn routers(&self) -> Routers {
        self.endpoints
            .iter()
            .map(|(name, endpoint)| (name.clone(), endpoint.clone() as Arc<dyn ingress::Router>))
            .collect()
    }

    pub fn into_router(self) -> Router {
        let hook = post(deliver).options(handshake);
        // Senders follow no redirect, so an address that was typed with a last slash is served too.
        Router::new().route("/hooks/{source}", hook.clone()).route("/hooks/{source}/", hook).with_state(Arc::new(self))
    }

    async fn receive(&self, endpoint: Arc<Endpoint>, request: axum::extract::Request) -> Result<Answer, Problem> {
        let now = chrono::Utc::now().timestamp();
        let (head, body) = request.into_parts();
        let holder = Holder::Sender(endpoint.name.clone(), head.extensions.get().copied());
        let upload = self.bodies.read(holder, &head.headers, body, endpoint.max_bytes).await?;
        let request = Request { headers: head.headers, uri: head.uri, body: upload.bytes.clone(), now };

        // A task of its own outlives a sender that hangs up, and GitHub would not send it again.
        let storing = tokio::spawn(endpoint.receive(self.bodies.clone(), request, upload).in_current_span());
        storing.await.map_err(|_| postroom::Error::Overloaded)?
    }
}

async fn deliver(
    State(hooks): State<Arc<Hooks>>,
    Path(name): Path<String>,
    request: axum::extract::Request,
) -> Response {
    let Some(endpoint) = hooks.endpoints.get(&name) else {
        return answer::no_such_source();
    };
    let source = endpoint.name.clone();
    let (outcome, mut response) = match hooks.receive(endpoint.clone(), request).await {
        Ok(answer) => (answer.outcome(), answer.into_response()),
        Err(problem) => {
            let reason = refusal::reason(&problem);
            tracing::debug!(%source, refusal = problem.detail(), "refused a webhook");
            hooks.refusals.count(&source, reason);
            (reason, problem.into_response())
        }
    };
    response.extensions_mut().insert(Arrival { source, outcome });
    response
}

async fn handshake(State(hooks): State<Arc<Hooks>>, Path(name): Path<String>, headers: HeaderMap) -> Response {
    let Some(endpoint) = hooks.endpoints.get(&name) else {
        return answer::no_such_source();
    };
    let origin = headers.get("webhook-request-origin");
    answer::options(origin.filter(|_| endpoint.sender == Sender::CloudEvents))
}
