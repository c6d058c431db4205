use std::time::Instant;

use chrono::{DateTime, Utc};
use tokio::sync::OwnedSemaphorePermit;
use uuid::Uuid;

use crate::record::record;
use crate::{EventType, Id, MessageId, Metadata, OrderingKey, Source, Tenant};

record! {
    #[derive(Clone, sqlx::FromRow)]
    pub(crate) struct Leased as "postroom.message" {
        pub id: Id,
        pub tenant: Tenant,
        pub queue: String,
        pub source: Option<Source>,
        pub message_id: Option<MessageId>,
        pub event_type: EventType,
        pub schema_version: i32,
        pub attempt: i32,
        pub body: Vec<u8>,
        pub content_type: String,
        pub aggregate_type: Option<String>,
        pub aggregate_id: Option<String>,
        pub ordering_key: Option<OrderingKey>,
        #[sqlx(flatten)]
        pub metadata: Metadata,
        pub replay_of: Option<Id>,
        pub created_at: DateTime<Utc>,
        pub due_at: DateTime<Utc>,
        pub lease: Uuid,
    }
}

/// A leased message on its way to a slot.
pub(super) struct Job {
    pub message: Leased,
    /// From before the claim was sent, so the lease lasts at least its length from here. The worker's
    /// wall clock is never compared with the database's.
    pub leased_at: Instant,
    /// Since when it has waited for a slot.
    pub ready_at: Instant,
    /// Held by the one crash suspect that this worker runs at a time.
    pub suspect: Option<OwnedSemaphorePermit>,
    /// Whether it must have a transaction to itself.
    pub alone: bool,
}

impl Job {
    pub fn new(message: Leased, leased_at: Instant, suspect: Option<OwnedSemaphorePermit>) -> Self {
        Self { message, leased_at, ready_at: leased_at, alone: suspect.is_some(), suspect }
    }
}

impl Leased {
    pub fn held(&self) -> Held {
        Held { id: self.id, lease: self.lease }
    }
}

/// What settling a message takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Held {
    pub id: Id,
    pub lease: Uuid,
}
