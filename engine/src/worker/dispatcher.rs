//! Keeps one queue's slots supplied: it scans for tenants with something due, and claims what the scheduler asks for.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{sleep, sleep_until, timeout};

use super::claims::Claim;
use super::leased::Job;
use super::scheduler::Batch;
use super::service::{Service, Work};
use super::{settle, slot};
use crate::db::CALL_LIMIT;
use crate::wake::Wake;
use crate::{Error, Result};

/// While there is work in hand, hints start a scan no more often than this.
const BUSY_SCAN_GAP: Duration = Duration::from_millis(10);
/// A scan of all tenants may take this fraction of the time. In between, a scan of the newest messages serves.
const FULL_SCAN_COST_RATIO: u32 = 30;
const MAX_FULL_SCAN_GAP: Duration = Duration::from_secs(5);
/// How far the cheaper scan reaches back, for transactions that committed late.
const OVERLAP: Duration = Duration::from_secs(1);
/// How often the scheduler is asked again while tenants wait, since attempts stall without any signal.
const TICK: Duration = Duration::from_millis(50);
const MAX_READY_WAIT: Duration = Duration::from_millis(500);
const MAX_RECHECK_GAP: Duration = Duration::from_secs(10);

pub(super) struct Dispatcher {
    service: Arc<Service>,
    poll_interval: Duration,
    hints: watch::Receiver<()>,
    hinted: bool,
    wants_scan: bool,
    wants_suspects: bool,
    scanned_at: Instant,
    /// The last scan that was not a poll. A poll must not make the next hint wait.
    hint_scanned_at: Instant,
    polled_at: Instant,
    next_full_scan: Instant,
}

impl Dispatcher {
    pub fn new(service: Arc<Service>, poll_interval: Duration) -> Self {
        let hints = service.shared.postroom.waker().subscribe(Wake::channel(&service.queue));
        let now = Instant::now();
        Self {
            service,
            poll_interval,
            hints,
            hinted: false,
            wants_scan: true,
            wants_suspects: true,
            scanned_at: now,
            hint_scanned_at: now,
            polled_at: now,
            next_full_scan: now,
        }
    }

    /// Works until the worker stops. Only waits are cancelled: a claim that is under way has to be given back.
    pub async fn run(mut self) {
        let stop = self.service.shared.stop.child_token();
        while stop.run_until_cancelled(self.wait()).await.is_some() {
            if self.service.problem().is_some() {
                self.give_back(Duration::ZERO).await;
                stop.run_until_cancelled(self.recover()).await;
            } else if let Err(error) = self.step().await {
                tracing::warn!(queue = %self.service.queue, %error, "could not claim; trying again");
                sleep(self.poll_interval.min(Duration::from_secs(1))).await;
            }
        }
        self.give_back(Duration::ZERO).await;
    }

    /// Works until a full scan finds nothing due and nothing is running.
    pub async fn drain(&mut self) -> Result<()> {
        loop {
            if let Some(problem) = self.service.problem() {
                return Err(Error::Setup(problem));
            }
            let was_idle = self.service.scheduler().is_idle();
            if was_idle {
                (self.wants_scan, self.wants_suspects, self.next_full_scan) = (true, true, Instant::now());
            }
            if self.step().await? == 0 && was_idle && self.service.scheduler().is_idle() {
                return Ok(());
            }
            if !self.has_work() && !self.service.scheduler().is_idle() {
                let _ = timeout(TICK, self.service.freed.notified()).await;
            }
        }
    }

    /// Returns the messages that have waited this long for a slot, with no attempt spent.
    pub async fn give_back(&self, longer_than: Duration) {
        let jobs = self.service.scheduler().take_stale(longer_than, Instant::now());
        settle::release_all(&self.service, jobs).await;
    }

    /// Returns once there is reason for another step. It is safe to cancel.
    async fn wait(&mut self) {
        let tick = Instant::now() + TICK;
        while !self.has_work() && self.service.problem().is_none() {
            let mut alarm = self.polled_at + self.poll_interval;
            if self.wants_scan {
                alarm = alarm.min(self.hint_scanned_at + BUSY_SCAN_GAP);
            }
            if self.service.scheduler().has_waiting() {
                alarm = alarm.min(tick);
            }
            tokio::select! {
                _ = self.hints.changed(), if !self.hinted => self.hinted = true,
                () = self.service.freed.notified() => slot::fill(&self.service),
                () = sleep_until(alarm.into()) => return,
            }
        }
    }

    /// Repeats the consumer's start-up checks, ever less often, until they pass.
    async fn recover(&self) {
        let Service { queue, work: Work::Handle(handlers), .. } = &*self.service else { return };
        let mut gap = Duration::from_millis(500);
        while let Some(problem) = self.service.problem() {
            tracing::error!(%queue, problem, "the consumer cannot run, so its messages wait; checking again in {gap:?}");
            self.report().await;
            sleep(gap).await;
            gap = MAX_RECHECK_GAP.min(2 * gap);
            match timeout(CALL_LIMIT, handlers.check_again()).await {
                Ok(Ok(())) => self.service.unblock(),
                Ok(Err(Error::Setup(problem))) => self.service.block(problem),
                _ => {}
            }
        }
        tracing::info!(%queue, "the consumer can run again");
        self.report().await;
    }

    /// Tells Health at once. The heartbeat makes up for an error here.
    async fn report(&self) {
        let _ = timeout(CALL_LIMIT, self.service.shared.register(std::slice::from_ref(&self.service))).await;
    }

    fn has_work(&mut self) -> bool {
        self.note_hints();
        self.wants_scan |= self.service.keys_passed.swap(false, Ordering::Relaxed);
        self.wants_suspects |= self.service.suspect_ended.swap(false, Ordering::Relaxed);
        if self.polled_at.elapsed() >= self.poll_interval {
            (self.wants_scan, self.wants_suspects, self.polled_at) = (true, true, Instant::now());
        }
        self.should_scan() || self.wants_suspects || self.service.scheduler().can_claim(Instant::now())
    }

    fn note_hints(&mut self) {
        self.hinted |= self.hints.has_changed().unwrap_or(false);
        self.wants_scan |= self.hinted;
    }

    /// Idle queues poll a few at a time. All at once, they would keep the whole pool open and in the way.
    async fn wait_to_poll(&mut self) -> Option<OwnedSemaphorePermit> {
        if self.hinted || !self.service.scheduler().is_idle() {
            return None;
        }
        tokio::select! {
            permit = self.service.shared.idle_polls.clone().acquire_owned() => return permit.ok(),
            _ = self.hints.changed() => self.hinted = true,
        }
        None
    }

    fn should_scan(&self) -> bool {
        self.wants_scan && (self.hint_scanned_at.elapsed() >= BUSY_SCAN_GAP || self.service.scheduler().is_idle())
    }

    /// One transaction. Returns how many messages it claimed.
    async fn step(&mut self) -> Result<usize> {
        slot::fill(&self.service);
        self.give_back(MAX_READY_WAIT).await;
        if !self.has_work() {
            return Ok(0);
        }

        let _permit = self.wait_to_poll().await;
        let mut batches = Vec::new();
        let max_bytes = self.service.scheduler().claim_bytes();
        let (jobs, error) = match timeout(CALL_LIMIT, self.claim(&mut batches, max_bytes)).await {
            Ok(Ok(jobs)) => (jobs, None),
            Ok(Err(error)) => (Vec::new(), Some(error)),
            Err(elapsed) => (Vec::new(), Some(elapsed.into())),
        };
        let (count, bytes) = (jobs.len(), jobs.iter().map(|job| job.message.body.len()).sum::<usize>());
        self.service.scheduler().claimed(&batches, jobs, error.is_some() || bytes >= max_bytes, Instant::now());
        slot::fill(&self.service);
        error.map_or(Ok(count), Err)
    }

    async fn claim(&mut self, batches: &mut Vec<Batch>, max_bytes: usize) -> Result<Vec<Job>> {
        let service = self.service.clone();
        let mut claim = Claim::begin(&service).await?;
        // A hint may have come while it waited for a connection.
        self.note_hints();
        if self.should_scan() {
            self.scan(&mut claim).await?;
        }
        if std::mem::take(&mut self.wants_suspects) {
            for tenant in claim.suspected_tenants().await? {
                service.scheduler().offer_suspect(&tenant, Instant::now());
            }
        }
        if service.problem().is_none() {
            *batches = service.scheduler().plan(Instant::now());
        }
        let jobs = claim.lease(batches, max_bytes).await?;
        claim.commit().await?;
        Ok(jobs)
    }

    async fn scan(&mut self, claim: &mut Claim<'_>) -> Result<()> {
        self.hints.mark_unchanged();
        (self.hinted, self.wants_scan) = (false, false);
        let started = Instant::now();
        let within = (started < self.next_full_scan).then(|| self.scanned_at.elapsed() + OVERLAP);
        let due = claim.due_tenants(within).await?;
        if within.is_none() {
            self.next_full_scan = started + MAX_FULL_SCAN_GAP.min(started.elapsed() * FULL_SCAN_COST_RATIO);
        }
        if self.polled_at <= self.scanned_at {
            self.hint_scanned_at = started;
        }
        self.scanned_at = started;

        let mut scheduler = self.service.scheduler();
        // Each goes to the front, so the oldest ends up first.
        due.iter().rev().for_each(|(tenant, cursor)| scheduler.offer(tenant, *cursor, started));
        Ok(())
    }
}
