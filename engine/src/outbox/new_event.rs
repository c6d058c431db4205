use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use serde::de::IgnoredAny;
use sqlx::types::Json;

use crate::names::check_name;
use crate::payload::Extras;
use crate::{DestinationName, Error, EventType, Payload, Result, Tenant};

/// An event to emit.
///
/// ```
/// use postroom::{NewEvent, Payload};
///
/// let event = NewEvent::builder()
///     .tenant("acme")
///     .aggregate_type("order")
///     .aggregate_id("7")
///     .event_type("order.shipped")
///     .payload(Payload::raw_json(r#"{"carrier": "post"}"#))
///     .build()?;
/// # Ok::<(), postroom::Error>(())
/// ```
#[derive(Clone)]
pub struct NewEvent(pub(super) Row);

/// Field for field, the SQL type of this name.
#[derive(Clone, sqlx::Type)]
#[sqlx(type_name = "postroom.new_event")]
pub(super) struct Row {
    tenant: Option<Tenant>,
    aggregate_type: String,
    aggregate_id: String,
    event_type: EventType,
    body: Vec<u8>,
    content_type: String,
    destination: Option<DestinationName>,
    idempotency_key: Option<String>,
    schema_version: i32,
    not_before: Option<DateTime<Utc>>,
    correlation_id: Option<String>,
    causation_id: Option<String>,
    traceparent: Option<String>,
    tracestate: Option<String>,
    headers: Option<Json<BTreeMap<String, String>>>,
    max_bytes: i32,
}

#[bon::bon]
impl NewEvent {
    /// Starts an event. `build` checks it, and its error names the field at fault.
    ///
    /// Inside a handler, the tenant, correlation id, causation id and trace context default to those of
    /// the message being handled.
    #[builder(on(String, into))]
    pub fn new(
        /// The kind of thing that it happened to, such as `order`.
        aggregate_type: String,
        /// Which one. Events of one aggregate are delivered in the order in which they committed.
        aggregate_id: String,
        /// What happened.
        event_type: String,
        /// The content.
        payload: Payload,
        /// Whose event it is. The default is the transaction's tenant.
        tenant: Option<String>,
        /// Where it goes: `default` unless stated, or `cdc` for change data capture.
        destination: Option<String>,
        /// A second event with this key, tenant and destination returns the first one's id. If its
        /// content differs, it is refused.
        idempotency_key: Option<String>,
        /// The version of the payload's shape.
        #[builder(default = 1)]
        schema_version: i32,
        /// It is not sent before this time, and nor are later events of its aggregate.
        not_before: Option<DateTime<Utc>>,
        /// Ties together all the messages of one story.
        correlation_id: Option<String>,
        /// The id of whatever caused this event.
        causation_id: Option<String>,
        /// W3C trace context.
        traceparent: Option<String>,
        /// W3C trace context.
        tracestate: Option<String>,
        /// Headers for the destination to send along.
        headers: Option<BTreeMap<String, String>>,
        /// Replaces the payload limit of [`Payload::DEFAULT_MAX_BYTES`].
        max_bytes: Option<usize>,
    ) -> Result<Self> {
        check_name("aggregate_type", &aggregate_type, 128)?;
        check_name("aggregate_id", &aggregate_id, 256)?;
        idempotency_key.as_deref().map_or(Ok(()), |key| check_name("idempotency_key", key, 256))?;
        Extras {
            schema_version,
            not_before,
            correlation_id: correlation_id.as_deref(),
            causation_id: causation_id.as_deref(),
            traceparent: traceparent.as_deref(),
            tracestate: tracestate.as_deref(),
            headers: headers.as_ref(),
        }
        .check()?;
        let max_bytes = payload.check(max_bytes)?;
        if payload.content_type == Payload::JSON && !is_json(&payload.bytes) {
            return Err(Error::invalid("payload", "is not JSON; use Payload::bytes with another content type"));
        }
        Ok(Self(Row {
            tenant: tenant.map(TryInto::try_into).transpose()?,
            event_type: event_type.try_into()?,
            destination: destination.map(TryInto::try_into).transpose()?,
            body: payload.bytes.into(),
            content_type: payload.content_type,
            headers: headers.filter(|headers| !headers.is_empty()).map(Json),
            aggregate_type,
            aggregate_id,
            idempotency_key,
            schema_version,
            not_before,
            correlation_id,
            causation_id,
            traceparent,
            tracestate,
            max_bytes,
        }))
    }
}

fn is_json(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

impl fmt::Debug for NewEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewEvent")
            .field("aggregate_type", &self.0.aggregate_type)
            .field("aggregate_id", &self.0.aggregate_id)
            .field("event_type", &self.0.event_type)
            .finish_non_exhaustive()
    }
}
