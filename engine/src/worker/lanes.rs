//! Fairness, as plain bookkeeping: which tenants to claim from next, and which message to start next.
//!
//! Each tenant has a lane. The lanes that may have something due wait their turn in a ring.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::leased::Job;
use crate::{Policy, Tenant};

/// Claiming ahead saves a transaction per message, but hides messages from other workers. So it is
/// done only for tenants whose messages take less than this.
const QUICK: Duration = Duration::from_millis(20);
const MAX_AHEAD: usize = 1024;
/// What a shared transaction is sized to take, well inside the time at which it breaks up.
const SHARED_TIME: Duration = Duration::from_millis(60);
/// After a shared transaction has broken up, there are none for this long.
const SHARING_PAUSE: Duration = Duration::from_millis(300);
/// Each tenant in a claim costs a query, so while messages are quick a tenant's turn is at least this many.
const QUICK_SHARE: usize = 6;
const MAX_READY_BYTES: usize = 16 << 20;

pub(super) struct Lanes {
    concurrency: usize,
    tenant_limit: usize,
    per_transaction: usize,
    share_from: Instant,
    lanes: HashMap<Tenant, Lane>,
    ring: VecDeque<Tenant>,
    ready: VecDeque<Job>,
    /// Busy slots.
    running: usize,
    last_quick: Option<Instant>,
}

#[derive(Default)]
struct Lane {
    /// Set while it is in the ring: the tenant has nothing due before this.
    mark: Option<DateTime<Utc>>,
    ready: usize,
    running: usize,
    /// What each of its last messages took.
    took: Option<Duration>,
}

impl Lane {
    fn is_quick(&self) -> bool {
        self.took.is_some_and(|took| took < QUICK)
    }

    /// How many of its messages fit into one transaction's time.
    fn fit(&self) -> usize {
        self.took.map_or(1, |took| (SHARED_TIME.as_micros() / took.as_micros().max(1)).max(1) as usize)
    }
}

/// One tenant's part in a claim.
pub(super) struct Share {
    pub tenant: Tenant,
    pub mark: DateTime<Utc>,
    pub count: usize,
}

impl Lanes {
    pub fn new(policy: &Policy, per_transaction: usize) -> Self {
        Self {
            concurrency: policy.concurrency,
            tenant_limit: policy.tenant_limit(),
            per_transaction,
            share_from: Instant::now(),
            lanes: HashMap::new(),
            ring: VecDeque::new(),
            ready: VecDeque::new(),
            running: 0,
            last_quick: None,
        }
    }

    /// Notes that the tenant may have messages due from `mark` onwards.
    pub fn offer(&mut self, tenant: &Tenant, mark: DateTime<Utc>) {
        let lane = self.lanes.entry(tenant.clone()).or_default();
        if lane.mark.is_none() {
            self.ring.push_back(tenant.clone());
        }
        lane.mark = Some(lane.mark.map_or(mark, |known| known.min(mark)));
    }

    /// How many more messages are worth claiming now.
    pub fn wanted(&self) -> usize {
        let (free, ahead) = (self.concurrency - self.running, self.ahead());
        // What a slow tenant has ready beyond its limit fills no slot, so it must not stop a claim.
        let mut seen = HashMap::new();
        for job in &self.ready {
            seen.entry(&job.message.tenant).or_insert_with(|| {
                let lane = &self.lanes[&job.message.tenant];
                lane.ready.min(self.allowance(lane, ahead))
            });
        }
        let usable: usize = seen.values().sum();
        let low = usable < free || usable <= ahead / 2;
        if low && self.spare_bytes() > 0 { (free + ahead).saturating_sub(usable) } else { 0 }
    }

    pub fn spare_bytes(&self) -> usize {
        MAX_READY_BYTES.saturating_sub(self.ready.iter().map(|job| job.message.body.len()).sum())
    }

    /// Whether [`plan`](Self::plan) would claim anything.
    pub fn can_claim(&self) -> bool {
        let ahead = self.ahead();
        self.ring.iter().any(|tenant| self.room(tenant, ahead) > 0) && self.wanted() > 0
    }

    /// Takes the next lanes out of the ring and divides a claim among them. Those that hold the fewest
    /// messages go first. Whoever has more afterwards is offered again, at the back.
    pub fn plan(&mut self) -> Vec<Share> {
        let (mut wanted, ahead) = (self.wanted(), self.ahead());
        let mut next: Vec<_> = (self.ring.iter())
            .filter(|tenant| self.room(tenant, ahead) > 0)
            .take(wanted + self.running + self.ready.len())
            .cloned()
            .collect();
        next.sort_by_key(|tenant| self.lanes[tenant].ready + self.lanes[tenant].running);
        next.truncate(wanted.div_ceil(self.group_size().max(QUICK_SHARE).min(ahead).max(1)));

        let mut shares = Vec::with_capacity(next.len());
        for (left, tenant) in (1..=next.len()).rev().zip(next) {
            let count = self.room(&tenant, ahead).min(wanted.div_ceil(left));
            wanted -= count;
            let place = self.ring.iter().position(|waiting| *waiting == tenant);
            self.ring.remove(place.expect("it came from the ring"));
            let mark = self.lane(&tenant).mark.take().expect("a lane in the ring has a mark");
            shares.push(Share { tenant, mark, count });
        }
        shares
    }

    /// Takes in a claim's result. `cut_short` says that it ended at the byte limit, or failed, so that a
    /// short share proves nothing about its tenant.
    pub fn claimed(&mut self, shares: Vec<Share>, jobs: Vec<Job>, cut_short: bool) {
        for share in &shares {
            let own = jobs.iter().filter(|job| job.suspect.is_none() && job.message.tenant == share.tenant);
            let (count, mark) = own.fold((0, share.mark), |(count, _), job| (count + 1, job.message.due_at));
            if count == share.count || cut_short {
                self.offer(&share.tenant, mark);
            }
        }
        for job in jobs {
            self.lane(&job.message.tenant).ready += 1;
            self.ready.push_back(Job { ready_at: Instant::now(), ..job });
        }
        shares.iter().for_each(|share| self.forget_if_idle(&share.tenant));
    }

    /// Fills a slot with the oldest ready message of the tenant that has the fewest running, and with
    /// those that may share its transaction.
    pub fn start(&mut self) -> Option<Vec<Job>> {
        let mut best = (self.tenant_limit, None);
        for (place, job) in self.ready.iter().enumerate() {
            let running = self.lanes[&job.message.tenant].running;
            if running < best.0 {
                best = (running, Some(place));
            }
            if running == 0 || self.lanes.len() == 1 {
                break;
            }
        }
        let mut jobs = vec![self.ready.remove(best.1?)?];
        let tenant = jobs[0].message.tenant.clone();

        let size = if jobs[0].alone { 1 } else { self.group_size().min(self.lanes[&tenant].fit()) };
        let mut place = best.1?;
        while jobs.len() < size
            && let Some(job) = self.ready.get(place)
        {
            if job.message.tenant == tenant && !job.alone {
                jobs.extend(self.ready.remove(place));
            } else {
                place += 1;
            }
        }

        let lane = self.lane(&tenant);
        lane.ready -= jobs.len();
        lane.running += 1;
        self.running += 1;
        Some(jobs)
    }

    /// Frees a slot. `took` is the time for each of its messages.
    pub fn finish(&mut self, tenant: &Tenant, took: Duration) {
        let lane = self.lane(tenant);
        lane.running -= 1;
        lane.took = Some(took);
        self.running -= 1;
        if took < QUICK {
            self.last_quick = Some(Instant::now());
        }
        self.forget_if_idle(tenant);
    }

    /// Moves a slot straight on to its next messages. If none is ready, the slot stays as it is.
    pub fn advance(&mut self, tenant: &Tenant, took: Duration) -> Option<Vec<Job>> {
        if self.ready.is_empty() {
            return None;
        }
        self.finish(tenant, took);
        let next = self.start();
        if next.is_none() {
            self.lane(tenant).running += 1;
            self.running += 1;
        }
        next
    }

    /// Takes back the messages of a shared transaction that failed, to run in one each.
    pub fn break_up(&mut self, jobs: Vec<Job>) {
        self.share_from = Instant::now() + SHARING_PAUSE;
        for job in jobs.into_iter().rev() {
            self.lane(&job.message.tenant).ready += 1;
            self.ready.push_front(Job { alone: true, ready_at: Instant::now(), ..job });
        }
    }

    /// Whether the dispatcher should think about another claim. It is cheap enough to ask each time.
    pub fn runs_low(&self) -> bool {
        self.ready.len() <= self.ahead() / 2
    }

    /// Removes the ready messages that have waited at least this long, to be given back.
    pub fn take_waiting(&mut self, longer_than: Duration) -> Vec<Job> {
        let mut stale = Vec::new();
        while let Some(job) = self.ready.pop_front_if(|job| job.ready_at.elapsed() >= longer_than) {
            let lane = self.lane(&job.message.tenant);
            lane.ready -= 1;
            lane.took = None;
            self.forget_if_idle(&job.message.tenant);
            stale.push(job);
        }
        stale
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.lanes.is_empty()
    }

    fn ahead(&self) -> usize {
        let quick = self.last_quick.is_some_and(|at| at.elapsed() < 5 * QUICK);
        if quick { MAX_AHEAD.min(self.concurrency * (2 * self.group_size()).max(12)) } else { 0 }
    }

    fn group_size(&self) -> usize {
        if self.per_transaction > 1 && Instant::now() >= self.share_from { self.per_transaction } else { 1 }
    }

    /// How many ready messages a lane can use.
    fn allowance(&self, lane: &Lane, ahead: usize) -> usize {
        self.tenant_limit - lane.running + if lane.is_quick() { ahead } else { 0 }
    }

    fn room(&self, tenant: &Tenant, ahead: usize) -> usize {
        let lane = &self.lanes[tenant];
        self.allowance(lane, ahead).saturating_sub(lane.ready)
    }

    fn lane(&mut self, tenant: &Tenant) -> &mut Lane {
        self.lanes.entry(tenant.clone()).or_default()
    }

    fn forget_if_idle(&mut self, tenant: &Tenant) {
        if self.lanes.get(tenant).is_some_and(|lane| lane.mark.is_none() && lane.ready + lane.running == 0) {
            self.lanes.remove(tenant);
        }
    }
}
