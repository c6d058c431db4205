//! Request bodies, bounded in size, in time, and in the bytes that all of them hold together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::TryStreamExt;
use postroom::Error;
use serde::de::DeserializeOwned;
use serde_json::error::Category;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Api, Problem};
use crate::config::Http;

/// For a body that carries no payload, and for what surrounds one that does.
const SMALL: usize = 64 << 10;

#[derive(Clone)]
pub struct BodyLimits {
    pub max_payload: usize,
    timeout: Duration,
    budget: Arc<Semaphore>,
}

/// A body, and its share of the budget, which lasts as long as this value.
pub struct Received {
    pub bytes: Bytes,
    _share: Option<OwnedSemaphorePermit>,
}

impl BodyLimits {
    pub fn new(http: &Http) -> Self {
        Self {
            max_payload: http.max_payload,
            timeout: http.body_timeout.get(),
            // The largest body must fit, or it would be told to retry for ever.
            budget: Arc::new(Semaphore::new(http.bytes_in_flight.max(http.max_payload + SMALL))),
        }
    }

    pub async fn with_payload(&self, body: Body) -> Result<Received, Problem> {
        self.read(body, self.max_payload + SMALL, Some(&self.budget)).await
    }

    /// Takes nothing from the budget: strangers could use it up, and the limit on connections
    /// bounds these.
    async fn small(&self, body: Body) -> Result<Bytes, Problem> {
        Ok(self.read(body, SMALL, None).await?.bytes)
    }

    async fn read(&self, body: Body, limit: usize, budget: Option<&Arc<Semaphore>>) -> Result<Received, Problem> {
        let mut share: Option<OwnedSemaphorePermit> = None;
        let mut make_room = |size: usize| -> Result<(), Problem> {
            if size > limit {
                let detail = match budget {
                    Some(_) => format!("payload: must be at most {} bytes", self.max_payload),
                    None => format!("the body must be at most {limit} bytes"),
                };
                let field = if budget.is_some() { "payload" } else { "body" };
                return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail).in_field(field));
            }
            let lacking = size.saturating_sub(share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
            if let Some(budget) = budget.filter(|_| lacking > 0) {
                let more = budget.clone().try_acquire_many_owned(lacking as u32).map_err(|_| Error::Overloaded)?;
                match &mut share {
                    Some(share) => share.merge(more),
                    None => share = Some(more),
                }
            }
            Ok(())
        };

        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        make_room(announced)?;
        let mut bytes = Vec::with_capacity(announced);
        let mut chunks = body.into_data_stream();
        let reading = async {
            while let Some(chunk) = chunks.try_next().await.map_err(|_| malformed("the body broke off".into()))? {
                make_room(bytes.len() + chunk.len())?;
                bytes.extend_from_slice(&chunk);
            }
            Ok::<_, Problem>(())
        };
        tokio::time::timeout(self.timeout, reading).await.map_err(|_| {
            Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                "slow_body",
                format!("the body took more than {:?}", self.timeout),
            )
        })??;
        Ok(Received { bytes: bytes.into(), _share: share })
    }
}

/// A small JSON body.
pub struct Input<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Api> for Input<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Api) -> Result<Self, Problem> {
        parse(&api.bodies.small(request.into_body()).await?).map(Self)
    }
}

/// Middleware that puts the limits of a small body on the console's forms.
#[cfg(feature = "console")]
pub async fn read_form(
    axum::extract::State(api): axum::extract::State<Api>,
    request: Request,
    next: axum::middleware::Next,
) -> Result<axum::response::Response, Problem> {
    let (parts, body) = request.into_parts();
    let body = api.bodies.small(body).await?;
    Ok(next.run(Request::from_parts(parts, body.into())).await)
}

pub fn parse<'a, T: serde::Deserialize<'a>>(body: &'a [u8]) -> Result<T, Problem> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let text = str::from_utf8(body).map_err(|error| malformed(format!("the body must be UTF-8: {error}")))?;
    // serde would also read an array, by position.
    if !text.trim_start().starts_with('{') {
        return Err(malformed("the body must be a JSON object".into()));
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let message = error.inner().to_string();
        match (error.inner().classify(), error.path().iter().next()) {
            (Category::Data, _) => {
                Problem::unreadable(error.path(), message.rsplit_once(" at line ").map_or(&message, |(what, _)| what))
            }
            (_, Some(serde_path_to_error::Segment::Map { key })) => {
                malformed(format!("the body is not JSON, in {key}: {message}")).in_field(key)
            }
            _ => malformed(format!("the body is not JSON: {message}")),
        }
    })?;
    json.end().map_err(|error| malformed(format!("the body is not JSON: {error}")))?;
    Ok(value)
}

fn malformed(detail: String) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "malformed", detail).in_field("body")
}
