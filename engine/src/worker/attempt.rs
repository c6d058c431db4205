//! What handlers and destinations have in common: a deadline, and the ways in which an attempt ends.

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::policy::Timing;
use crate::{Failure, Postroom};

pub(crate) struct Attempt<'a> {
    pub postroom: &'a Postroom,
    pub(super) timing: Timing,
    pub(super) leased_at: Instant,
    pub(super) deadline: Duration,
    /// Cancelled when the drain limit is up.
    pub(super) abandon: &'a CancellationToken,
}

pub(crate) enum Ending {
    /// Committed, together with the handler's writes.
    Completed,
    /// The destination has it, and the completion is still to be written.
    Published,
    Failed(Failure),
    /// This worker has no handler for it.
    Declined,
    /// Through no fault of its own, so it costs no attempt.
    Unstarted,
}

pub(crate) enum Interrupted {
    Deadline,
    Shutdown,
}

impl Attempt<'_> {
    /// Whether the lease still outlasts the deadline.
    pub fn has_time(&self) -> bool {
        self.leased_at.elapsed() < self.timing.start_within()
    }

    /// Runs the user's code. A panic is a failure like any other.
    pub async fn guard(
        &self,
        work: impl Future<Output = Result<(), Failure>>,
    ) -> Result<Result<(), Failure>, Interrupted> {
        let work = timeout(self.deadline, AssertUnwindSafe(work).catch_unwind());
        match self.abandon.run_until_cancelled(work).await {
            Some(Ok(Ok(result))) => Ok(result),
            Some(Ok(Err(panic))) => {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Ok(Err(Failure::retry(format!("panicked: {}", text.unwrap_or("no message")))))
            }
            Some(Err(_)) => Err(Interrupted::Deadline),
            None => Err(Interrupted::Shutdown),
        }
    }

    pub fn ending_of(&self, interrupted: Interrupted) -> Ending {
        match interrupted {
            Interrupted::Deadline => Ending::Failed(
                Failure::retry(format!("it did not finish within its deadline of {:?}", self.deadline))
                    .cause("deadline exceeded"),
            ),
            Interrupted::Shutdown => Ending::Unstarted,
        }
    }
}
