use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use sqlx::types::Json;

use crate::payload::Extras;
use crate::{ConsumerName, Error, EventType, MessageId, OrderingKey, Payload, Result, Source, Tenant};

/// A message to accept. Its identity is tenant, source, consumer and message id together.
///
/// ```
/// use postroom::{NewReceipt, Payload};
///
/// let receipt = NewReceipt::builder()
///     .tenant("acme")
///     .source("shop")
///     .consumer("billing")
///     .message_id("evt_1")
///     .event_type("order.paid")
///     .payload(Payload::raw_json(r#"{"order": 7}"#))
///     .ordering_key("order-7")
///     .build()?;
/// # Ok::<(), postroom::Error>(())
/// ```
#[derive(Clone)]
pub struct NewReceipt(pub(super) Arc<Row>);

/// Field for field, the SQL type of this name.
#[derive(sqlx::Type)]
#[sqlx(type_name = "postroom.new_receipt")]
pub(super) struct Row {
    tenant: Tenant,
    source: Source,
    pub consumer: ConsumerName,
    message_id: MessageId,
    event_type: EventType,
    pub body: Vec<u8>,
    content_type: String,
    schema_version: i32,
    ordering_key: Option<OrderingKey>,
    not_before: Option<DateTime<Utc>>,
    correlation_id: Option<String>,
    causation_id: Option<String>,
    traceparent: Option<String>,
    tracestate: Option<String>,
    headers: Option<Json<BTreeMap<String, String>>>,
    fingerprint: Option<Vec<u8>>,
    max_bytes: i32,
}

#[bon::bon]
impl NewReceipt {
    /// Starts a message. `build` checks it, and its error names the field at fault.
    #[builder(on(String, into))]
    pub fn new(
        /// Whose message it is, or `_global`.
        tenant: String,
        /// Where it came from.
        source: String,
        /// Who is to handle it.
        consumer: String,
        /// The sender's id for it, which stays the same when the sender retries.
        message_id: String,
        /// What happened. It chooses the handler.
        event_type: String,
        /// The content.
        payload: Payload,
        /// The version of the payload's shape. It chooses the handler too.
        #[builder(default = 1)]
        schema_version: i32,
        /// Messages with the same key are handled one at a time, in the order in which they committed.
        ordering_key: Option<String>,
        /// It is not handled before this time.
        not_before: Option<DateTime<Utc>>,
        /// Ties together all the messages of one story.
        correlation_id: Option<String>,
        /// The id of whatever caused this message.
        causation_id: Option<String>,
        /// W3C trace context.
        traceparent: Option<String>,
        /// W3C trace context.
        tracestate: Option<String>,
        /// Transport headers for the handler. They do not count as content.
        headers: Option<BTreeMap<String, String>>,
        /// Up to 64 bytes that are compared in place of the payload, for senders whose retries differ.
        fingerprint: Option<Vec<u8>>,
        /// Replaces the payload limit of [`Payload::DEFAULT_MAX_BYTES`].
        max_bytes: Option<usize>,
    ) -> Result<Self> {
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
        if fingerprint.as_ref().is_some_and(|bytes| !(1..=64).contains(&bytes.len())) {
            return Err(Error::invalid("fingerprint", "must be 1 to 64 bytes"));
        }
        Ok(Self(Arc::new(Row {
            tenant: tenant.try_into()?,
            source: source.try_into()?,
            consumer: consumer.try_into()?,
            message_id: message_id.try_into()?,
            event_type: event_type.try_into()?,
            ordering_key: ordering_key.map(TryInto::try_into).transpose()?,
            max_bytes: payload.check(max_bytes)?,
            body: payload.bytes.into(),
            content_type: payload.content_type,
            headers: headers.filter(|headers| !headers.is_empty()).map(Json),
            schema_version,
            not_before,
            correlation_id,
            causation_id,
            traceparent,
            tracestate,
            fingerprint,
        })))
    }
}

impl fmt::Debug for NewReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewReceipt")
            .field("source", &self.0.source)
            .field("consumer", &self.0.consumer)
            .field("message_id", &self.0.message_id)
            .finish_non_exhaustive()
    }
}
