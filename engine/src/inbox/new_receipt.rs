use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use crate::metadata::metadata_setters;
use crate::names::{check_schema_version, check_time};
use crate::record::record;
use crate::{ConsumerName, Error, EventType, MessageId, Metadata, OrderingKey, Payload, Result, Source, Tenant};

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

record! {
    pub(super) struct Row as "postroom.new_receipt" {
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
        metadata: Metadata,
        fingerprint: Option<Vec<u8>>,
        max_bytes: i32,
    }
}

#[bon::bon]
impl NewReceipt {
    /// Starts a message. `build` checks it, and its error names the field at fault.
    #[builder(on(String, into))]
    pub fn new(
        #[builder(field)] metadata: Metadata,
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
        /// Up to 64 bytes that are compared in place of the payload, for senders whose retries differ.
        fingerprint: Option<Vec<u8>>,
        /// Replaces the payload limit of [`Payload::DEFAULT_MAX_BYTES`].
        max_bytes: Option<usize>,
    ) -> Result<Self> {
        check_schema_version(schema_version)?;
        check_time("not_before", not_before)?;
        metadata.check()?;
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
            schema_version,
            not_before,
            metadata,
            fingerprint,
        })))
    }
}

metadata_setters!(NewReceiptBuilder, new_receipt_builder);

impl fmt::Debug for NewReceipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewReceipt")
            .field("source", &self.0.source)
            .field("consumer", &self.0.consumer)
            .field("message_id", &self.0.message_id)
            .finish_non_exhaustive()
    }
}
