use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, Uri};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use postroom::Metadata;
use postroom::ingress::Content;

use crate::http::{Problem, text};
use crate::name;
use crate::webhook::json::{self, Object};

/// Descriptive headers longer than this are not kept.
const LONGEST_HEADER: usize = 256;

/// A request with its whole body.
#[derive(Clone)]
pub(in crate::webhook) struct Request {
    pub headers: HeaderMap,
    pub uri: Uri,
    pub body: Bytes,
    /// When its headers arrived, in seconds since the epoch.
    pub now: i64,
}

impl Request {
    pub(super) fn header(&self, name: &str) -> Option<&str> {
        let value = self.headers.get(name)?.to_str().ok()?;
        (!value.is_empty()).then_some(value)
    }

    /// A token in the query. A `+` stays one, since tokens are often base64 and hold no spaces.
    pub fn parameter(&self, name: &str) -> Option<String> {
        let value = self.uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(percent_decode_str(value).decode_utf8().ok()?.into_owned())
    }

    /// The content type in lower case, without its parameters.
    pub(super) fn media_type(&self) -> Option<String> {
        Some(text::media_type(self.header("content-type")?).to_ascii_lowercase())
    }

    /// Turns a JSON body into plain UTF-8, and drops the charset that it no longer has.
    pub(super) fn recode_json(&mut self) {
        let Some(json) = text::recoded_json(&self.body, self.header("content-type")) else { return };
        self.body = json;
        if let Some(Ok(media_type)) = self.media_type().map(HeaderValue::try_from) {
            self.headers.insert(CONTENT_TYPE, media_type);
        }
    }

    pub(super) fn object(&self) -> Result<Object<'_>, Problem> {
        json::object(&self.body).ok_or_else(|| Problem::malformed("the body is not a JSON object"))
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
pub(super) fn required<T>(value: Option<T>, what: &str) -> Result<T, Problem> {
    value.ok_or_else(|| Problem::malformed(format!("{what} is missing")))
}
