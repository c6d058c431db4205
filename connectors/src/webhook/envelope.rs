//! An event as the body and headers of an HTTP request.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use base64::Engine;
use bytes::Bytes;
use chrono::{DateTime, Utc};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use postroom::{Event, Id};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::signature::BASE64;
use crate::label;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// What a webhook destination posts.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BodyFormat {
    /// The object that Standard Webhooks recommends: `type`, `timestamp`, and the payload as
    /// `data`. The signature then covers the type and the tenant too.
    #[default]
    Envelope,
    /// The payload alone.
    Payload,
}

#[derive(Serialize)]
struct Envelope<'a> {
    r#type: &'a str,
    timestamp: DateTime<Utc>,
    tenant: &'a str,
    aggregate_type: &'a str,
    aggregate_id: &'a str,
    schema_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    causation_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replay_of: Option<Id>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<&'a str, &'a str>,
    #[serde(flatten)]
    data: Data<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Data<'a> {
    Json { data: &'a RawValue },
    Bytes { content_type: &'a str, data_base64: String },
}

impl BodyFormat {
    /// The same bytes at every attempt, so that a receiver sees a duplicate and not a conflict.
    pub(super) fn body(self, event: &Event) -> Bytes {
        match self {
            Self::Envelope => envelope(event),
            Self::Payload => event.body.clone(),
        }
    }

    pub(super) fn headers(self, event: &Event) -> HeaderMap {
        let mut headers = HeaderMap::new();
        for (name, value) in label::standard(event) {
            match name {
                label::ID => {}
                label::CONTENT_TYPE | label::TRACEPARENT | label::TRACESTATE | label::REPLAY_OF => {
                    insert(&mut headers, name, &value);
                }
                _ => insert_escaped(&mut headers, &format!("postroom-{name}"), &value),
            }
        }
        match self {
            Self::Envelope => insert(&mut headers, header::CONTENT_TYPE.as_str(), "application/json"),
            // Prefixed, so that an event cannot set `Host` or `Authorization`.
            Self::Payload => label::custom(event).for_each(|(name, value)| {
                insert_escaped(&mut headers, &format!("postroom-header-{name}"), value);
            }),
        }
        headers
    }
}

fn envelope(event: &Event) -> Bytes {
    let data = match serde_json::from_slice(&event.body) {
        Ok(data) if event.content_type.contains("json") => Data::Json { data },
        _ => Data::Bytes { content_type: &event.content_type, data_base64: BASE64.encode(&event.body) },
    };
    let envelope = Envelope {
        r#type: event.event_type.as_str(),
        timestamp: event.created_at,
        tenant: event.tenant.as_str(),
        aggregate_type: &event.aggregate_type,
        aggregate_id: &event.aggregate_id,
        schema_version: event.schema_version,
        correlation_id: event.correlation_id.as_deref(),
        causation_id: event.causation_id.as_deref(),
        replay_of: event.replay_of,
        headers: label::custom(event).collect(),
        data,
    };
    let json = serde_json::to_vec(&envelope).expect("an envelope is strings and numbers");
    json.into()
}

fn insert_escaped(headers: &mut HeaderMap, name: &str, value: &str) {
    insert(headers, name, &utf8_percent_encode(value, ESCAPED).to_string());
}

/// Leaves out what HTTP cannot carry.
fn insert(headers: &mut HeaderMap, name: &str, value: &str) {
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
        headers.insert(name, value);
    }
}
