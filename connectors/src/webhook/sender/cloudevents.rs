//! The three HTTP modes of CloudEvents. In each, the payload is the event's data and the attributes
//! become `ce-` headers, so that one event is the same message however it travels.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use base64::Engine;
use bytes::Bytes;
use postroom::ErrorCode;
use postroom::ingress::Content;

use super::request::{Request, required};
use crate::http::Problem;
use crate::label;
use crate::webhook::json::{self, Object};
use crate::webhook::refusal;
use crate::webhook::signature::{BASE64, Keys};

/// A batch is one transaction.
const LARGEST_BATCH: usize = 1000;

type Attributes = BTreeMap<String, String>;

/// The specification has a receiver take the token from the header and from the query alike.
pub(super) fn authenticate(request: &Request, keys: &Keys) -> Result<(), Problem> {
    let credentials = request.header("authorization").and_then(|value| value.split_once(' '));
    let in_header = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let token = in_header.map(|(_, token)| token.to_owned()).or_else(|| request.parameter("access_token"));
    keys.verify_token(token.ok_or_else(|| refusal::unsigned("authorization"))?.trim())
}

pub(super) fn read(request: &Request) -> Result<Vec<Content>, Problem> {
    match request.media_type().as_deref() {
        Some("application/cloudevents+json") => Ok(vec![structured(request, request.object()?)?]),
        Some("application/cloudevents-batch+json") => batch(request),
        Some(other) if other.starts_with("application/cloudevents") => {
            let detail = "send the event in the JSON format, or in binary mode";
            Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unsupported_format", detail))
        }
        _ => Ok(vec![binary(request)?]),
    }
}

/// Pointers read as if the event were structured: `/subject`, `/data/account`.
pub(super) fn field(content: &Content, pointer: &str) -> Option<String> {
    match pointer.strip_prefix("/data") {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => json::field(&content.body, rest),
        _ => {
            let header = format!("ce-{}", pointer.strip_prefix('/')?);
            content.metadata.headers.get(&header).cloned()
        }
    }
}

fn binary(request: &Request) -> Result<Content, Problem> {
    let mut attributes = Attributes::new();
    for (header, value) in &request.headers {
        if let Some(name) = header.as_str().strip_prefix("ce-") {
            let unquoted = unquote(value.as_bytes());
            let value = percent_encoding::percent_decode(unquoted.as_deref().unwrap_or(value.as_bytes()))
                .decode_utf8()
                .map_err(|_| Problem::malformed("a `ce-` header is not UTF-8"))?;
            attributes.insert(name.to_owned(), value.into_owned());
        }
    }
    if let Some(content_type) = request.header("content-type") {
        attributes.insert("datacontenttype".to_owned(), content_type.to_owned());
    }
    event(request, attributes, request.body.clone())
}

/// The content of a value that is one quoted string (RFC 9110, section 5.6.4).
fn unquote(value: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = value.strip_prefix(b"\"")?.strip_suffix(b"\"")?.iter().copied();
    let mut content = Vec::new();
    while let Some(byte) = bytes.next() {
        content.push(match byte {
            b'\\' => bytes.next()?,
            b'"' => return None,
            byte => byte,
        });
    }
    Some(content)
}

fn batch(request: &Request) -> Result<Vec<Content>, Problem> {
    let malformed = || Problem::malformed("the body is not a JSON array of objects");
    let events = json::array(&request.body).ok_or_else(malformed)?;
    if events.len() > LARGEST_BATCH {
        return Err(Problem::of(ErrorCode::TooLarge, format!("a batch must have at most {LARGEST_BATCH} events")));
    }
    let parse = |event| structured(request, json::object(json::bytes(event)).ok_or_else(malformed)?);
    events.into_iter().map(parse).collect()
}

fn structured(request: &Request, mut members: Object) -> Result<Content, Problem> {
    members.retain(|_, value| value.get() != "null");
    let is_json = json::member(&members, "datacontenttype").is_none_or(|it| postroom::Payload::is_json(&it));
    let data = match (members.remove("data"), members.remove("data_base64")) {
        (Some(data), _) => match serde_json::from_str::<String>(data.get()) {
            Ok(string) if !is_json => string.into(),
            _ => request.body.slice_ref(json::bytes(data)),
        },
        (None, Some(encoded)) => (serde_json::from_str::<String>(encoded.get()).ok())
            .and_then(|encoded| BASE64.decode(encoded).ok())
            .ok_or_else(|| Problem::malformed("`data_base64` is not base64"))?
            .into(),
        (None, None) => Bytes::new(),
    };
    let attributes = members.into_iter().filter_map(|(name, value)| {
        let boolean = matches!(value.get(), "true" | "false").then(|| value.get().to_owned());
        Some((name, boolean.or_else(|| json::text(value))?))
    });
    event(request, attributes.collect(), data)
}

fn event(request: &Request, mut attributes: Attributes, data: Bytes) -> Result<Content, Problem> {
    attributes.retain(|_, value| !value.is_empty());
    let content_type = attributes.remove("datacontenttype");
    let optional = |name: &str| attributes.get(name).map(String::as_str);
    let attribute = |name| required(optional(name), &format!("the attribute `{name}`"));
    if attribute("specversion")? != "1.0" {
        return Err(Problem::malformed("`specversion` must be 1.0"));
    }

    // A URI holds no space, so the pair reads back one way only.
    let source = attribute("source")?.replace(' ', "%20");
    let id = format!("{source} {}", attribute("id")?);
    let mut content = request.content(&id, attribute("type")?, &[]);
    content.metadata.read_trace_context(optional);
    (content.body, content.content_type) =
        if data.is_empty() { (Bytes::from_static(b"null"), None) } else { (data, content_type) };
    content.metadata.headers =
        label::within_limit(attributes.into_iter().map(|(name, value)| (format!("ce-{name}"), value)).collect());
    Ok(content)
}
