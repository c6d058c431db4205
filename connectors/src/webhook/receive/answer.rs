use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use postroom::{Accepted, ConsumerName, Outcome, Source};
use serde::Serialize;
use serde_json::json;

use crate::webhook::refusal::Refusal;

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
        (status, Json(body)).into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = problem(self.status(), &self.to_string());
        if let Some(seconds) = self.retry_after_seconds() {
            let headers = response.headers_mut();
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}

pub(super) fn no_such_source() -> Response {
    problem(StatusCode::NOT_FOUND, "no webhook source has this name")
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

/// An error in the form of RFC 9457.
fn problem(status: StatusCode, detail: &str) -> Response {
    let body = json!({
        "type": "about:blank",
        "title": status.canonical_reason(),
        "status": status.as_u16(),
        "detail": detail,
    });
    let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
    (status, content_type, Json(body)).into_response()
}
