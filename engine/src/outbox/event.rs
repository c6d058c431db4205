use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use chrono::{DateTime, Utc};

use crate::worker::Leased;
use crate::{DestinationName, EventType, Id, Tenant};

/// An event as a [`Destination`](crate::Destination) gets it.
#[derive(Clone)]
pub struct Event {
    /// The same in every attempt, so that receivers can deduplicate. A replay has a new one.
    pub id: Id,
    /// Whose event it is.
    pub tenant: Tenant,
    /// Where it goes.
    pub destination: DestinationName,
    /// The kind of thing that it happened to.
    pub aggregate_type: String,
    /// Which one.
    pub aggregate_id: String,
    /// What happened.
    pub event_type: EventType,
    /// The version of the payload's shape.
    pub schema_version: i32,
    /// Counts from 1, and starts again after a requeue.
    pub attempt: i32,
    /// The payload, byte for byte.
    pub body: Bytes,
    /// The payload's media type.
    pub content_type: String,
    /// Ties together all the messages of one story.
    pub correlation_id: Option<String>,
    /// The id of whatever caused it.
    pub causation_id: Option<String>,
    /// W3C trace context.
    pub traceparent: Option<String>,
    /// W3C trace context.
    pub tracestate: Option<String>,
    /// Headers to send along.
    pub headers: BTreeMap<String, String>,
    /// The event that this one replays. Send it as the header `replay-of`.
    pub replay_of: Option<Id>,
    /// When it was emitted.
    pub created_at: DateTime<Utc>,
}

impl Event {
    pub(super) fn of(message: Leased) -> Self {
        Self {
            id: message.id,
            tenant: message.tenant,
            destination: message.queue.try_into().expect("a stored name is valid"),
            aggregate_type: message.aggregate_type.expect("an event has an aggregate"),
            aggregate_id: message.aggregate_id.expect("an event has an aggregate"),
            event_type: message.event_type,
            schema_version: message.schema_version,
            attempt: message.attempt,
            body: message.body.into(),
            content_type: message.content_type,
            correlation_id: message.correlation_id,
            causation_id: message.causation_id,
            traceparent: message.traceparent,
            tracestate: message.tracestate,
            headers: message.headers.map(|headers| headers.0).unwrap_or_default(),
            replay_of: message.replay_of,
            created_at: message.created_at,
        }
    }
}

// Leaves out the payload, so that logging an event is safe.
impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("id", &self.id)
            .field("event_type", &self.event_type)
            .field("attempt", &self.attempt)
            .finish_non_exhaustive()
    }
}
