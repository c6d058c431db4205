//! Keeps one queue's slots supplied: it looks for tenants with something due, and claims their shares.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, sleep_until, timeout};

use super::claims::Claims;
use super::lanes::Share;
use super::leased::Job;
use super::service::Service;
use super::settle;
use crate::handle::CALL_LIMIT;
use crate::wake::Wake;
use crate::{Result, Tx};

/// While there is work in hand, hints are heeded no more often than this.
const BUSY_LOOK_GAP: Duration = Duration::from_millis(20);
/// A walk over all tenants may take this fraction of the time. Between walks, the cheaper look serves.
const WALK_COST_RATIO: u32 = 30;
const MAX_WALK_GAP: Duration = Duration::from_secs(5);
/// How far the cheaper look reaches back, for transactions that committed late.
const OVERLAP: Duration = Duration::from_secs(1);
const MAX_READY_WAIT: Duration = Duration::from_millis(500);

pub(super) struct Dispatcher {
    service: Arc<Service>,
    claims: Claims,
    poll_interval: Duration,
    /// One permit for the whole worker.
    suspects: Arc<Semaphore>,
    hints: watch::Receiver<()>,
    /// A look is due.
    hinted: bool,
    seek_suspect: bool,
    looked_at: Instant,
    polled_at: Instant,
    next_walk: Instant,
}

impl Dispatcher {
    pub fn new(service: Arc<Service>, worker: Arc<str>, poll_interval: Duration, suspects: Arc<Semaphore>) -> Self {
        let hints = service.postroom.waker().subscribe(Wake::channel(&service.queue));
        let now = Instant::now();
        Self {
            claims: Claims::new(service.clone(), worker),
            service,
            poll_interval,
            suspects,
            hints,
            hinted: true,
            seek_suspect: true,
            looked_at: now,
            polled_at: now,
            next_walk: now,
        }
    }

    /// One turn of the loop that runs for ever.
    pub async fn turn(&mut self) {
        if let Err(error) = self.step().await {
            tracing::warn!(queue = %self.service.queue, %error, "could not claim; trying again");
            sleep(self.poll_interval.min(Duration::from_secs(1))).await;
        }
    }

    /// Returns once there is reason for another step. It is safe to cancel.
    pub async fn wait(&mut self) {
        while !self.has_work() {
            let mut alarm = self.polled_at + self.poll_interval;
            if self.hinted {
                alarm = alarm.min(self.looked_at + BUSY_LOOK_GAP);
            }
            if self.service.lanes().has_ready() {
                alarm = alarm.min(Instant::now() + MAX_READY_WAIT);
            }
            tokio::select! {
                _ = self.hints.changed(), if !self.hinted => self.hinted = true,
                () = self.service.freed.notified() => {}
                () = sleep_until(alarm.into()) => return,
            }
        }
    }

    /// Works until a full walk finds nothing due and nothing is running.
    pub async fn drain(&mut self) -> Result<()> {
        loop {
            let was_idle = self.service.lanes().is_idle();
            if was_idle {
                (self.hinted, self.seek_suspect, self.next_walk) = (true, true, Instant::now());
            }
            if self.step().await? == 0 && was_idle && self.service.lanes().is_idle() && !self.seek_suspect {
                return Ok(());
            }
            while !self.has_work() && !self.service.lanes().is_idle() {
                let _ = timeout(MAX_READY_WAIT, self.service.freed.notified()).await;
                self.give_back(MAX_READY_WAIT).await;
            }
        }
    }

    /// Returns the messages that have waited this long for a slot, with no attempt spent.
    pub async fn give_back(&self, longer_than: Duration) {
        let jobs = self.service.lanes().take_waiting(longer_than);
        settle::release_all(&self.service, jobs).await;
    }

    fn has_work(&mut self) -> bool {
        self.hinted |= self.hints.has_changed().unwrap_or(false);
        if self.polled_at.elapsed() >= self.poll_interval {
            (self.hinted, self.seek_suspect, self.polled_at) = (true, true, Instant::now());
        }
        self.should_look() || self.should_seek_suspect() || self.service.lanes().can_claim()
    }

    fn should_look(&self) -> bool {
        self.hinted && (self.looked_at.elapsed() >= BUSY_LOOK_GAP || self.service.lanes().is_idle())
    }

    fn should_seek_suspect(&self) -> bool {
        self.seek_suspect && self.suspects.available_permits() > 0 && self.service.lanes().wanted() > 0
    }

    /// One transaction. Returns how many messages it claimed.
    async fn step(&mut self) -> Result<usize> {
        self.give_back(MAX_READY_WAIT).await;
        if !self.has_work() {
            return Ok(0);
        }

        let mut shares = Vec::new();
        let spare_bytes = self.service.lanes().spare_bytes();
        let (jobs, error) = match timeout(CALL_LIMIT, self.claim(&mut shares, spare_bytes)).await {
            Ok(Ok(jobs)) => (jobs, None),
            Ok(Err(error)) => (Vec::new(), Some(error)),
            Err(elapsed) => (Vec::new(), Some(elapsed.into())),
        };
        let (count, bytes) = (jobs.len(), jobs.iter().map(|job| job.message.body.len()).sum::<usize>());
        self.service.lanes().claimed(shares, jobs, error.is_some() || bytes >= spare_bytes);
        self.service.ready.notify_waiters();
        error.map_or(Ok(count), Err)
    }

    async fn claim(&mut self, shares: &mut Vec<Share>, max_bytes: usize) -> Result<Vec<Job>> {
        let mut tx = self.claims.begin().await?;
        if self.should_look() {
            self.look(&mut tx).await?;
        }

        let leased_at = Instant::now();
        let mut jobs = Vec::new();
        if self.should_seek_suspect()
            && let Ok(permit) = self.suspects.clone().try_acquire_owned()
        {
            let suspect = self.claims.lease_suspect(&mut tx).await?;
            self.seek_suspect = suspect.is_some();
            jobs.extend(suspect.map(|message| Job::new(message, leased_at, Some(permit))));
        }
        if jobs.is_empty() {
            *shares = self.service.lanes().plan();
        }
        if !shares.is_empty() {
            let messages = self.claims.lease_shares(&mut tx, shares, max_bytes).await?;
            jobs.extend(messages.into_iter().map(|message| Job::new(message, leased_at, None)));
        }
        tx.commit().await?;
        Ok(jobs)
    }

    async fn look(&mut self, tx: &mut Tx) -> Result<()> {
        self.hints.mark_unchanged();
        self.hinted = false;
        let started = Instant::now();
        let due = if started >= self.next_walk {
            let due = self.claims.all_due(tx).await?;
            self.next_walk = started + MAX_WALK_GAP.min(started.elapsed() * WALK_COST_RATIO);
            due
        } else {
            self.claims.newly_due(tx, self.looked_at.elapsed() + OVERLAP).await?
        };
        self.looked_at = started;

        let mut lanes = self.service.lanes();
        due.iter().for_each(|(tenant, mark)| lanes.offer(tenant, *mark));
        Ok(())
    }
}
