use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use postroom::{Accepted, ConsumerName, Outcome, Source};
use serde::Serialize;
use serde_json::json;

use crate::http::Problem;

/// What became of a webhook request. Each response carries one as an extension, for metrics.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arrival {
    pub source: Source,
    /// `accepted`, `duplicate`, `conflict`, `unrouted`, `handshake`, or the reason for a refusal.
    pub outcome: &'static str,
}

pub(super) enum Answer {
    Stored { receipts: Vec<Receipt>, unrouted: bool },
    Challenge(String),
}

#[derive(Serialize)]
pub(super) struct Receipt {
    pub consumer: ConsumerName,
    #[serde(flatten)]
    pub accepted: Accepted,
}

impl Answer {
    /// One word for the whole request: the outcome that most deserves attention.
    pub fn outcome(&self) -> &'static str {
        let Self::Stored { receipts, unrouted } = self else {
            return "handshake";
        };
        let all = |outcome| receipts.iter().all(|it| it.accepted.outcome == outcome);
        let any = |outcome| receipts.iter().any(|it| it.accepted.outcome == outcome);
        if any(Outcome::Conflict) {
            "conflict"
        } else if *unrouted {
            "unrouted"
        } else if !receipts.is_empty() && all(Outcome::Duplicate) {
            "duplicate"
        } else {
            "accepted"
        }
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let outcome = self.outcome();
        let status = match outcome {
            "accepted" | "unrouted" => StatusCode::ACCEPTED,
            // A conflict too: it is kept, and an error would only make the sender retry it, and in
            // the end disable the hook.
            _ => StatusCode::OK,
        };
        let body = match self {
            Self::Stored { receipts, .. } => json!({ "outcome": outcome, "receipts": receipts }),
            Self::Challenge(challenge) => json!({ "challenge": challenge }),
        };
        // The address may hold a token, and RFC 6750 keeps such answers out of shared caches.
        (status, [(header::CACHE_CONTROL, "private")], Json(body)).into_response()
    }
}

pub(super) fn no_such_source() -> Response {
    Problem::new(StatusCode::NOT_FOUND, "not_found", "no webhook source has this name").into_response()
}

/// Answers OPTIONS, and with an origin the CloudEvents validation handshake. Consent costs nothing,
/// since each delivery must still bring the token.
pub(super) fn options(origin: Option<&HeaderValue>) -> Response {
    let mut response = [(header::ALLOW, "OPTIONS, POST")].into_response();
    if let Some(origin) = origin {
        let headers = response.headers_mut();
        headers.insert("webhook-allowed-origin", origin.clone());
        headers.insert("webhook-allowed-rate", HeaderValue::from_static("*"));
    }
    response
}
