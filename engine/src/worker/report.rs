use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::attempt::{Attempt, Ending};
use super::failure::Next;
use super::service::Service;
use crate::{Failure, Queue};

/// How one attempt at one message went, for [`Worker::on_attempt`](crate::Worker::on_attempt).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AttemptReport<'a> {
    /// The consumer or destination.
    pub queue: &'a Queue,
    /// False if it failed.
    pub completed: bool,
    /// From when the attempt was due until it started.
    pub waited: Duration,
    /// From its start to its end. Messages that share a transaction share its time equally.
    pub took: Duration,
}

#[derive(Clone)]
pub(super) struct Observer(pub Arc<dyn Fn(&AttemptReport<'_>) + Send + Sync>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

/// Reports an attempt that has just ended. One that gave its message back, or snoozed it, does not count.
pub(super) fn tell(service: &Service, attempt: &Attempt, ending: &Ending, due_at: DateTime<Utc>) {
    let Some(Observer(observer)) = &service.shared.observer else { return };
    let completed = match ending {
        Ending::Declined | Ending::Returned | Ending::Failed(Failure { next: Next::Snooze(_), .. }) => return,
        Ending::Failed(_) => false,
        Ending::Completed | Ending::Published => true,
    };
    let took = attempt.took_each().unwrap_or_default();
    let waited = (Utc::now() - due_at).to_std().unwrap_or_default().saturating_sub(took * attempt.count as u32);
    (0..attempt.count).for_each(|_| observer(&AttemptReport { queue: &service.queue, completed, waited, took }));
}
