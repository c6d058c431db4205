//! What the world outside the database saw. It lives in the test's memory, where no fault reaches.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

use super::neighbours::Sign;

#[derive(Default)]
pub struct Ledger {
    /// Distinct messages. `acks` also has the answers to deliberate copies.
    pub messages: usize,
    pub acks: Vec<Ack>,
    /// In the order of arrival.
    pub deliveries: Vec<(Uuid, Delivered)>,
    pub actions: Vec<Action>,
    /// Answers that no fault excuses, such as a 500.
    pub surprises: Vec<String>,
    /// What quiet tenants suffered while only their neighbours were in trouble.
    pub disturbances: Vec<String>,
    /// The events of the quiet tenant that have arrived.
    pub probes: BTreeSet<Uuid>,
    /// The longest that one of its messages took, from being sent until its event arrived.
    pub slowest_probe: Duration,
    /// What shows that the neighbours were in trouble.
    pub signs: BTreeSet<Sign>,
}

pub struct Ack {
    pub id: Uuid,
    pub tenant: &'static str,
    pub message_id: String,
}

#[derive(Clone, Deserialize)]
pub struct Delivered {
    /// The name of the endpoint that got it, or else empty.
    #[serde(skip)]
    pub endpoint: String,
    pub tenant: String,
    pub aggregate_id: String,
    pub replay_of: Option<Uuid>,
    /// The event's number within its aggregate.
    pub data: i32,
}

pub struct Action {
    pub verb: &'static str,
    pub subject: String,
    pub version: i64,
    /// If not, it may still have happened: a repeated requeue is told that it is stale.
    pub confirmed: bool,
}
