//! The three HTTP modes of CloudEvents. In each, the payload is the event's data and the attributes
//! become `ce-` headers, so that one event is the same message however it travels.

use std::collections::BTreeMap;

use base64::Engine;
use bytes::Bytes;
use postroom::ingress::Content;

use super::request::{Request, required};
use crate::label;
use crate::webhook::json::{self, Object};
use crate::webhook::refusal::Refusal;
use crate::webhook::signature::{BASE64, Keys};

/// A batch is one transaction.
const LARGEST_BATCH: usize = 1000;

type Attributes = BTreeMap<String, String>;

pub(super) fn receive(request: &Request, keys: &Keys) -> Result<Vec<Content>, Refusal> {
    match request.credential("authorization")?.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            keys.verify_token(token.trim())?;
        }
        _ => return Err(Refusal::Unsigned("authorization")),
    }

    match request.media_type().as_deref() {
        Some("application/cloudevents+json") => Ok(vec![structured(request, request.object()?)?]),
        Some("application/cloudevents-batch+json") => batch(request),
        Some(other) if other.starts_with("application/cloudevents") => {
            Err(Refusal::malformed("only the JSON event format is supported"))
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

fn binary(request: &Request) -> Result<Content, Refusal> {
    let mut attributes = Attributes::new();
    for (header, value) in &request.headers {
        if let Some(name) = header.as_str().strip_prefix("ce-") {
            let value = percent_encoding::percent_decode(value.as_bytes())
                .decode_utf8()
                .map_err(|_| Refusal::malformed("a `ce-` header is not UTF-8"))?;
            attributes.insert(name.to_owned(), value.into_owned());
        }
    }
    if let Some(content_type) = request.header("content-type") {
        attributes.insert("datacontenttype".to_owned(), content_type.to_owned());
    }
    event(request, attributes, request.body.clone())
}

fn batch(request: &Request) -> Result<Vec<Content>, Refusal> {
    let malformed = || Refusal::malformed("the body is not a JSON array of objects");
    let events = json::array(&request.body).ok_or_else(malformed)?;
    if events.len() > LARGEST_BATCH {
        return Err(Refusal::TooLarge(LARGEST_BATCH, "events"));
    }
    let parse = |event| structured(request, json::object(json::bytes(event)).ok_or_else(malformed)?);
    events.into_iter().map(parse).collect()
}

fn structured(request: &Request, mut members: Object) -> Result<Content, Refusal> {
    members.retain(|_, value| value.get() != "null");
    let is_json = json::member(&members, "datacontenttype").is_none_or(|it| it.contains("json"));
    let data = match (members.remove("data"), members.remove("data_base64")) {
        (Some(data), _) => match serde_json::from_str::<String>(data.get()) {
            Ok(text) if !is_json => text.into(),
            _ => request.body.slice_ref(json::bytes(data)),
        },
        (None, Some(encoded)) => BASE64
            .decode(json::text(encoded).unwrap_or_default())
            .map_err(|_| Refusal::malformed("`data_base64` is not base64"))?
            .into(),
        (None, None) => Bytes::new(),
    };
    let attributes = members.into_iter().filter_map(|(name, value)| {
        let boolean = matches!(value.get(), "true" | "false").then(|| value.get().to_owned());
        Some((name, boolean.or_else(|| json::text(value))?))
    });
    event(request, attributes.collect(), data)
}

fn event(request: &Request, mut attributes: Attributes, data: Bytes) -> Result<Content, Refusal> {
    attributes.retain(|_, value| !value.is_empty());
    let content_type = attributes.remove("datacontenttype");
    let optional = |name: &str| attributes.get(name).map(String::as_str);
    let attribute = |name| required(optional(name), &format!("the attribute `{name}`"));
    if attribute("specversion")? != "1.0" {
        return Err(Refusal::malformed("`specversion` must be 1.0"));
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
