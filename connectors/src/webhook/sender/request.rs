use axum::http::HeaderMap;
use bytes::Bytes;
use postroom::Metadata;
use postroom::ingress::Content;

use crate::name;
use crate::webhook::json::{self, Object};
use crate::webhook::refusal::Refusal;

/// Descriptive headers longer than this are not kept.
const LONGEST_HEADER: usize = 256;

/// A request with its whole body, not yet authenticated.
pub(in crate::webhook) struct Request {
    pub headers: HeaderMap,
    pub body: Bytes,
    /// When its headers arrived, in seconds since the epoch.
    pub now: i64,
}

impl Request {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let value = self.headers.get(name)?.to_str().ok()?;
        (!value.is_empty()).then_some(value)
    }

    /// A header without which the request cannot be authenticated.
    pub(super) fn credential(&self, name: &'static str) -> Result<&str, Refusal> {
        self.header(name).ok_or(Refusal::Unsigned(name))
    }

    /// The content type in lower case, without its parameters.
    pub(super) fn media_type(&self) -> Option<String> {
        let media_type = self.header("content-type")?.split(';').next()?;
        Some(media_type.trim().to_ascii_lowercase())
    }

    pub(super) fn object(&self) -> Result<Object<'_>, Refusal> {
        json::object(&self.body).ok_or_else(|| Refusal::malformed("the body is not a JSON object"))
    }

    /// The body as one JSON message, with the request's trace context and the headers named in `keep`.
    pub(super) fn content(&self, id: &str, event_type: &str, keep: &[&str]) -> Content {
        let kept = keep.iter().filter_map(|&name| {
            let value = self.header(name).filter(|it| it.len() <= LONGEST_HEADER)?;
            Some((name.to_owned(), value.to_owned()))
        });
        let mut metadata = Metadata::default();
        metadata.headers = kept.collect();
        metadata.read_trace_context(|name| self.header(name));
        Content {
            message_id: Some(name::fit(id.to_owned())),
            event_type: event_type.to_owned(),
            body: self.body.clone(),
            content_type: Some("application/json".to_owned()),
            metadata,
            ..Content::default()
        }
    }
}

/// Refuses an authentic request that lacks `what`.
pub(super) fn required<T>(value: Option<T>, what: &str) -> Result<T, Refusal> {
    value.ok_or_else(|| Refusal::malformed(format!("{what} is missing")))
}
