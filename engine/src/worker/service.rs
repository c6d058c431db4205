use std::sync::atomic::AtomicUsize;
use std::sync::{Mutex, MutexGuard};

use tokio::sync::Notify;

use super::Held;
use super::lanes::Lanes;
use super::policy::Timing;
use crate::db::Coalescer;
use crate::inbox::Handling;
use crate::{Consumer, Error, Kind, Policy, Postroom, Queue, Relay, Result};

/// One queue as a worker serves it: what its dispatcher and its slots share.
pub(super) struct Service {
    pub postroom: Postroom,
    pub queue: Queue,
    pub policy: Policy,
    pub timing: Timing,
    pub work: Work,
    /// Tells a slot that a message may be ready.
    pub ready: Notify,
    /// Tells the dispatcher that a slot has come free.
    pub freed: Notify,
    pub attempts: AtomicUsize,
    /// Published events, whose completions share a commit.
    pub published: Coalescer<Held>,
    lanes: Mutex<Lanes>,
}

pub(super) enum Work {
    Handle(Handling),
    Publish(Relay),
}

impl Service {
    pub async fn for_consumer(postroom: &Postroom, consumer: Consumer) -> Result<Self> {
        let (queue, policy) = (Queue::new(Kind::Receipt, &consumer.name)?, consumer.policy);
        policy.check().map_err(|error| about(&queue, error))?;
        let per_transaction = consumer.per_transaction;
        let handling = Handling::prepare(postroom, consumer, policy.timing(Kind::Receipt).lease()).await;
        let work = Work::Handle(handling.map_err(|error| about(&queue, error))?);
        Ok(Self::new(postroom, queue, policy, per_transaction, work))
    }

    pub fn for_relay(postroom: &Postroom, relay: Relay) -> Result<Self> {
        let (queue, policy) = (Queue::new(Kind::Event, &relay.name)?, relay.policy);
        policy.check().map_err(|error| about(&queue, error))?;
        if relay.name == "cdc" {
            return Err(about(
                &queue,
                Error::Setup("change data capture carries it, and no relay; choose another name".into()),
            ));
        }
        Ok(Self::new(postroom, queue, policy, 1, Work::Publish(relay)))
    }

    fn new(postroom: &Postroom, queue: Queue, policy: Policy, per_transaction: usize, work: Work) -> Self {
        Self {
            postroom: postroom.clone(),
            timing: policy.timing(queue.kind()),
            lanes: Mutex::new(Lanes::new(&policy, per_transaction)),
            ready: Notify::new(),
            freed: Notify::new(),
            attempts: AtomicUsize::new(0),
            published: Coalescer::default(),
            queue,
            policy,
            work,
        }
    }

    pub fn handles(&self) -> Option<serde_json::Value> {
        match &self.work {
            Work::Handle(handling) => handling.handles(),
            Work::Publish(_) => None,
        }
    }

    pub fn lanes(&self) -> MutexGuard<'_, Lanes> {
        self.lanes.lock().expect("nothing panics under this lock")
    }
}

/// Says which consumer or destination a start-up error is about.
pub(super) fn about(queue: &Queue, error: Error) -> Error {
    let noun = if queue.kind() == Kind::Receipt { "consumer" } else { "destination" };
    match error {
        Error::Setup(_) | Error::Invalid { .. } => Error::Setup(format!("{noun} \"{queue}\": {error}")),
        other => other,
    }
}
