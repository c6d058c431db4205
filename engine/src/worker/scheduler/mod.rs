//! Fairness within one queue, as plain bookkeeping: which tenants to claim for, and which message to start next.
//!
//! A tenant is *waiting* while the database may have more for it, a message is *ready* from its claim until it gets a
//! slot, and then it is *running*. The scheduler does no I/O and reads no clock: each call is told the time.
//!
//! Where a destination has endpoints, each endpoint takes the place of a tenant here. See [`Party`].

mod admission;
mod plan;
mod tenant;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::capacity::{SLOW, Speed};
use super::leased::Job;
use super::recent::Recent;
use crate::worker::party::Party;
pub(super) use admission::Limits;
use admission::SlotGrant;
pub(super) use plan::Batch;
use tenant::TenantState;

/// Prefetching saves a transaction per message, but hides messages from other workers. So it is done only for tenants
/// whose messages take less than this.
const QUICK: Duration = Duration::from_millis(20);
/// After a shared transaction has broken up, there are none for this long.
const SHARING_PAUSE: Duration = Duration::from_millis(300);

pub(super) struct Scheduler {
    limits: Limits,
    tenants: HashMap<Party, TenantState>,
    /// The waiting tenants that have shown no backlog yet, newest first, so that they queue behind neither a backlog nor
    /// a crowd that arrived just before them.
    newcomers: VecDeque<Party>,
    /// The other waiting tenants, in round-robin order.
    backlogged: VecDeque<Party>,
    /// The two lists alternate in going first, so that neither starves the other.
    newcomers_first: bool,
    /// The tenants that have a crash suspect to retry.
    suspected: VecDeque<Party>,
    /// The tenants that have ready messages, in round-robin order. Each claim moves the newcomers to the front.
    ready: VecDeque<Party>,
    running: Vec<Running>,
    /// The attempts at endpoints that have become slow, and the size of their messages. Thousands can hang at once, so
    /// they are kept apart from `running`, which every decision goes through.
    lasting: HashMap<Ticket, Running>,
    lasting_bytes: usize,
    /// How long the messages of tenants that are idle now took.
    history: Recent<Party, Duration>,
    last_quick: Option<Instant>,
    broke_up: Option<Instant>,
    last_ticket: Ticket,
}

/// Names one use of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ticket(u64);

/// What a slot is to run: one message, or several of one tenant in a shared transaction.
pub(super) struct Assignment {
    pub ticket: Ticket,
    pub speed: Speed,
    pub jobs: Vec<Job>,
    /// What its slot is still committing, if it came from [`Scheduler::advance`].
    previous: Option<Running>,
}

struct Running {
    ticket: Ticket,
    tenant: Party,
    grant: SlotGrant,
    started: Instant,
    quick: bool,
    bytes: usize,
}

impl Scheduler {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            tenants: HashMap::new(),
            newcomers: VecDeque::new(),
            backlogged: VecDeque::new(),
            newcomers_first: true,
            suspected: VecDeque::new(),
            ready: VecDeque::new(),
            running: Vec::new(),
            lasting: HashMap::new(),
            lasting_bytes: 0,
            history: Recent::default(),
            last_quick: None,
            broke_up: None,
            last_ticket: Ticket(0),
        }
    }

    /// Notes that the tenant has messages due from `cursor` onwards.
    pub fn offer(&mut self, tenant: &Party, cursor: DateTime<Utc>, now: Instant) {
        let state = self.state(tenant, now);
        if state.wait_from(cursor) {
            (state.waiting_since, state.served) = (now, 0);
            self.newcomers.push_front(tenant.clone());
        }
    }

    /// The same, for a tenant that has just been served and may have more, such as the next message of a key.
    pub fn offer_again(&mut self, tenant: &Party, cursor: DateTime<Utc>, now: Instant) {
        let state = self.state(tenant, now);
        if !state.wait_from(cursor) {
            return;
        }
        let Some(since) = state.newcomer_since(now) else { return self.backlogged.push_back(tenant.clone()) };
        let newer = self.newcomers.iter().take_while(|other| self.tenants[*other].waiting_since > since);
        self.newcomers.insert(newer.count(), tenant.clone());
    }

    pub fn offer_suspect(&mut self, tenant: &Party, now: Instant) {
        if !std::mem::replace(&mut self.state(tenant, now).suspected, true) {
            self.suspected.push_back(tenant.clone());
        }
    }

    /// Takes in a claim's result. `cut_short` says that it ended at the byte limit, or failed, so that a
    /// short batch proves nothing about its tenant.
    pub fn claimed(&mut self, batches: &[Batch], jobs: Vec<Job>, cut_short: bool, now: Instant) {
        for Batch { party: tenant, cursor, count } in batches {
            let Some(cursor) = *cursor else { continue };
            let own = jobs.iter().filter(|job| job.party == *tenant);
            let (got, cursor) = own.fold((0, cursor), |(got, _), job| (got + 1, job.message.due_at));
            let state = self.state(tenant, now);
            (state.served, state.in_claim) = (state.served + got, false);
            let offered_meanwhile = state.cursor.take();
            if got == *count || cut_short {
                self.offer_again(tenant, cursor, now);
            }
            if let Some(cursor) = offered_meanwhile {
                self.offer_again(tenant, cursor, now);
            }
        }
        jobs.into_iter().for_each(|job| self.make_ready(job, now));
        self.ready.make_contiguous().sort_by_cached_key(|tenant| Reverse(self.tenants[tenant].newcomer_since(now)));
        batches.iter().for_each(|batch| self.forget_if_idle(&batch.party));
    }

    /// Fills a slot with the oldest ready message of the tenant that has the fewest running, and with
    /// those that may share its transaction.
    pub fn start(&mut self, now: Instant) -> Option<Assignment> {
        let (place, grant) = self.next_to_start(now)?;
        let tenant = self.ready.remove(place)?;
        let group_size = self.group_size(now);
        let state = self.state(&tenant, now);
        let (speed, quick, jobs) =
            (state.speed(state.running.len(), now), state.is_quick(), state.take_group(group_size));
        state.running.push(now);
        if !state.ready.is_empty() {
            self.ready.push_back(tenant.clone());
        }

        self.last_ticket.0 += 1;
        let (ticket, bytes) = (self.last_ticket, jobs.iter().map(|job| job.message.body.len()).sum());
        self.running.push(Running { ticket, tenant, grant, started: now, quick, bytes });
        Some(Assignment { ticket, speed, jobs, previous: None })
    }

    /// Frees a slot. `took` is the time for each of its messages, if they started.
    pub fn finish(&mut self, ticket: Ticket, took: Option<Duration>, now: Instant) {
        let Running { tenant, .. } = self.stop_running(ticket, now);
        match took {
            Some(took) => self.measure(&tenant, took, now),
            None => self.forget_if_idle(&tenant),
        }
    }

    /// Moves a slot that is about to commit straight on to its next messages. Those wait for the commit, so this is
    /// only for a tenant whose messages are quick. If it returns nothing, the slot stays as it is.
    pub fn advance(&mut self, ticket: Ticket, took: Duration, now: Instant) -> Option<Assignment> {
        if self.ready.is_empty() || took >= QUICK {
            return None;
        }
        let ending = self.stop_running(ticket, now);
        let Some(next) = ending.quick.then(|| self.start(now)).flatten() else {
            self.resume(ending, now);
            return None;
        };
        self.measure(&ending.tenant, took, now);
        Some(Assignment { previous: Some(ending), ..next })
    }

    /// Undoes an [`advance`](Self::advance) whose commit has stalled, so that another slot can take the next messages.
    pub fn retreat(&mut self, next: Assignment, now: Instant) {
        self.stop_running(next.ticket, now);
        next.jobs.into_iter().for_each(|job| self.make_ready(job, now));
        self.resume(next.previous.expect("it came from an advance"), now);
    }

    /// Takes back the messages of a shared transaction that failed, to run in one each.
    pub fn break_up(&mut self, jobs: Vec<Job>, now: Instant) {
        self.broke_up = Some(now);
        jobs.into_iter().rev().for_each(|job| self.make_ready(Job { alone: true, ..job }, now));
    }

    /// Removes the ready messages that have waited at least this long, to be given back.
    pub fn take_stale(&mut self, longer_than: Duration, now: Instant) -> Vec<Job> {
        let mut stale = Vec::new();
        for tenant in std::mem::take(&mut self.ready) {
            let state = self.state(&tenant, now);
            stale.extend(state.take_stale(longer_than, now));
            if state.ready.is_empty() {
                self.forget_if_idle(&tenant);
            } else {
                self.ready.push_back(tenant);
            }
        }
        stale
    }

    /// Whether any tenant waits for a claim or a slot. Time alone can then change what may happen.
    pub fn has_waiting(&self) -> bool {
        [&self.newcomers, &self.backlogged, &self.suspected, &self.ready].iter().any(|list| !list.is_empty())
    }

    pub fn is_idle(&self) -> bool {
        self.tenants.is_empty()
    }

    fn make_ready(&mut self, job: Job, now: Instant) {
        let tenant = job.party.clone();
        if self.state(&tenant, now).push_ready(Job { ready_at: now, ..job }) {
            self.ready.push_back(tenant);
        }
    }

    fn stop_running(&mut self, ticket: Ticket, now: Instant) -> Running {
        let ended = match self.running.iter().position(|running| running.ticket == ticket) {
            Some(place) => self.running.swap_remove(place),
            None => {
                let ended = self.lasting.remove(&ticket).expect("a ticket is finished once");
                self.lasting_bytes -= ended.bytes;
                ended
            }
        };
        let starts = &mut self.state(&ended.tenant, now).running;
        let place = starts.iter().position(|started| *started == ended.started);
        starts.swap_remove(place.expect("its tenant has its start"));
        ended
    }

    fn set_lasting_apart(&mut self, now: Instant) {
        if self.limits.for_endpoints {
            for running in self.running.extract_if(.., |running| now >= running.started + SLOW) {
                self.lasting_bytes += running.bytes;
                self.lasting.insert(running.ticket, running);
            }
        }
    }

    fn resume(&mut self, running: Running, now: Instant) {
        self.state(&running.tenant, now).running.push(running.started);
        self.running.push(running);
    }

    fn measure(&mut self, tenant: &Party, took: Duration, now: Instant) {
        self.state(tenant, now).measure(took, now);
        if took < QUICK {
            self.last_quick = Some(now);
        }
        self.forget_if_idle(tenant);
    }

    fn group_size(&self, now: Instant) -> usize {
        if self.broke_up.is_some_and(|at| now < at + SHARING_PAUSE) { 1 } else { self.limits.per_transaction }
    }

    fn state(&mut self, tenant: &Party, now: Instant) -> &mut TenantState {
        self.tenants.entry(tenant.clone()).or_insert_with(|| TenantState::new(self.history.remove(tenant), now))
    }

    fn forget_if_idle(&mut self, tenant: &Party) {
        if self.tenants.get(tenant).is_some_and(TenantState::is_idle)
            && let Some((tenant, TenantState { took: Some(took), .. })) = self.tenants.remove_entry(tenant)
        {
            self.history.insert(tenant, took);
        }
    }
}
