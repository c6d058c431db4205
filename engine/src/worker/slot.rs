//! A slot runs one transaction or publish at a time, and takes the next the moment it is free.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::leased::Job;
use super::service::{Service, Work};
use super::{Attempt, Ending, Leased, settle};
use crate::Tenant;
use crate::inbox::{Handling, Session};

/// A shared transaction that takes longer breaks up, while its messages' leases still allow a start.
const SHARED_DEADLINE: Duration = Duration::from_millis(400);

pub(super) struct Slot {
    service: Arc<Service>,
    /// Lets the running message finish.
    stop: CancellationToken,
    /// Does not.
    abandon: CancellationToken,
    session: Option<Session>,
    /// Taken just before the last commit, so that their context could travel with it.
    next: Option<Vec<Job>>,
}

/// What a slot is busy with: some messages of one tenant.
struct Turn {
    tenant: Tenant,
    count: usize,
    started: Instant,
}

impl Turn {
    fn took_each(&self) -> Duration {
        self.started.elapsed() / self.count as u32
    }
}

impl Slot {
    pub fn new(service: Arc<Service>, stop: CancellationToken, abandon: CancellationToken) -> Self {
        Self { service, stop, abandon, session: None, next: None }
    }

    pub async fn run(mut self) {
        let service = self.service.clone();
        while !self.stop.is_cancelled() || self.next.is_some() {
            // Listening before looking, so that no signal falls between the two.
            let ready = pin!(service.ready.notified());
            if let Some(jobs) = self.next.take().or_else(|| service.lanes().start()) {
                let Leased { id, attempt, metadata, .. } = &jobs[0].message;
                let traceparent = &metadata.traceparent;
                let span = tracing::info_span!("attempt", queue = %service.queue, %id, attempt, traceparent);
                self.take_turn(&service, jobs).instrument(span).await;
            } else {
                self.session = None;
                service.freed.notify_one();
                self.stop.run_until_cancelled(ready).await;
            }
        }
    }

    async fn take_turn(&mut self, service: &Service, mut jobs: Vec<Job>) {
        let turn = Turn { tenant: jobs[0].message.tenant.clone(), count: jobs.len(), started: Instant::now() };
        let (held, leased_at) = (jobs[0].message.held(), jobs[0].leased_at);
        let ordered_from =
            jobs.iter().filter(|job| job.message.ordering_key.is_some()).map(|job| job.message.due_at).min();
        let suspect = jobs[0].suspect.take();

        // Those that share a transaction are kept, in case they have to run again alone.
        let (messages, deadline) = match turn.count {
            1 => (vec![jobs.remove(0).message], service.timing.deadline),
            _ => (jobs.iter().map(|job| job.message.clone()).collect(), SHARED_DEADLINE.min(service.timing.deadline)),
        };
        let abandon = self.abandon.clone();
        let attempt =
            Attempt { postroom: &service.postroom, timing: service.timing, leased_at, deadline, abandon: &abandon };
        let ending = match &service.work {
            Work::Handle(handling) => {
                self.handle(handling, &attempt, messages, &turn).await.err().unwrap_or(Ending::Completed)
            }
            Work::Publish(relay) => {
                relay.run(&attempt, messages.into_iter().next().expect("a turn has a message")).await
            }
        };

        if turn.count > 1 && !matches!(ending, Ending::Completed) {
            self.break_up(jobs).await;
        } else {
            if !matches!(ending, Ending::Unstarted | Ending::Declined) {
                service.attempts.fetch_add(turn.count, Ordering::Relaxed);
            }
            settle::record(service, held, leased_at, &ending).await;
        }

        let mut lanes = service.lanes();
        if let Some(due_at) = ordered_from {
            // A successor, if there is one, has just become due.
            lanes.offer(&turn.tenant, due_at);
        }
        if self.next.is_none() {
            lanes.finish(&turn.tenant, turn.took_each());
        }
        if suspect.map(drop).is_some() || lanes.runs_low() {
            service.freed.notify_one();
        }
    }

    /// On an error the session is gone, which leaves its connection free for recording the error.
    async fn handle(
        &mut self,
        handling: &Handling,
        attempt: &Attempt<'_>,
        messages: Vec<Leased>,
        turn: &Turn,
    ) -> Result<(), Ending> {
        let session = handling.handle(attempt, messages, self.session.take()).await?;
        if !self.stop.is_cancelled() {
            self.next = self.service.lanes().advance(&turn.tenant, turn.took_each());
        }
        let next: Vec<_> = self.next.iter().flatten().map(|job| &job.message).collect();
        self.session = handling.commit(attempt, session, &next).await?;
        Ok(())
    }

    async fn break_up(&self, mut jobs: Vec<Job>) {
        {
            // Checked under the lock: once stopped, the dispatcher gives back what is ready only once.
            let mut lanes = self.service.lanes();
            if !self.stop.is_cancelled() {
                lanes.break_up(std::mem::take(&mut jobs));
            }
        }
        self.service.ready.notify_waiters();
        settle::release_all(&self.service, jobs).await;
    }
}
