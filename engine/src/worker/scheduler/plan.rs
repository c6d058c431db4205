//! What to claim next: first what could start at once, and then a prefetch for the quick tenants.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use chrono::{DateTime, Utc};

use super::Scheduler;
use super::admission::Loads;
use super::tenant::TenantState;
use crate::worker::capacity::STALLED;
use crate::worker::party::Party;

const MAX_PREFETCH: usize = 1024;
/// Each tenant in a claim costs a query, so a prefetch takes at least this many of a tenant's messages.
const MIN_BATCH: usize = 6;
const MAX_READY_BYTES: usize = 16 << 20;
/// What a claim may take however much is ready, so that one tenant's large messages stop no other's claim.
const MIN_CLAIM_BYTES: usize = 1 << 20;

/// One tenant's part of a claim.
#[derive(Debug)]
pub(in crate::worker) struct Batch {
    pub party: Party,
    /// Where its due messages start. `None` asks for one of its crash suspects instead.
    pub cursor: Option<DateTime<Utc>>,
    pub count: usize,
}

impl Scheduler {
    /// Whether [`plan`](Self::plan) would claim anything.
    pub fn can_claim(&self, now: Instant) -> bool {
        !self.starts(now).is_empty()
    }

    /// Divides a claim among the waiting tenants that could start at once. Pass the result to `claimed`.
    pub fn plan(&mut self, now: Instant) -> Vec<Batch> {
        self.take_planned(Self::starts, now)
    }

    /// The same for a prefetch, which can be under way beside another claim.
    pub fn plan_prefetch(&mut self, now: Instant) -> Vec<Batch> {
        self.take_planned(Self::prefetches, now)
    }

    /// The tenants in a plan no longer wait.
    fn take_planned(&mut self, plan: fn(&Self, Instant) -> Vec<Batch>, now: Instant) -> Vec<Batch> {
        while let Some(tenant) =
            self.newcomers.pop_back_if(|tenant| self.tenants[&*tenant].newcomer_since(now).is_none())
        {
            self.backlogged.push_back(tenant);
        }
        self.set_lasting_apart(now);
        let batches = plan(self, now);
        for Batch { party: tenant, cursor, .. } in &batches {
            let state = self.tenants.get_mut(tenant).expect("it is waiting");
            let mut lists = match cursor {
                Some(_) => {
                    (state.cursor, state.in_claim) = (None, true);
                    vec![&mut self.newcomers, &mut self.backlogged]
                }
                None => {
                    state.suspected = false;
                    vec![&mut self.suspected]
                }
            };
            lists.iter_mut().find_map(|list| list.remove(list.iter().position(|listed| listed == tenant)?));
        }
        self.newcomers_first ^= !batches.is_empty();
        batches
    }

    /// The size at which the next claim stops.
    pub fn claim_bytes(&self) -> usize {
        MAX_READY_BYTES.saturating_sub(self.ready_bytes()).max(MIN_CLAIM_BYTES)
    }

    /// Whether the dispatcher should think about another claim. It is cheap enough to ask after each message.
    pub fn runs_low(&self, now: Instant) -> bool {
        self.usable_ready(now) <= self.prefetch_size(now) / 2
    }

    /// A message for each slot that is free, or is about to be. This does not wait for the prefetch to run low, so a
    /// newcomer never queues behind another tenant's prefetched messages.
    fn starts(&self, now: Instant) -> Vec<Batch> {
        let prefetch_size = self.prefetch_size(now);
        let mut loads = self.expected_loads(prefetch_size > 0, now);
        if !self.has_room(&loads) {
            return Vec::new();
        }

        let mut suspects = Vec::new();
        for tenant in &self.suspected {
            let state = &self.tenants[tenant];
            if let Some(grant) = self.admit(&loads, state, state.running.len(), now) {
                loads.add(grant, now);
                suspects.push(Batch { party: tenant.clone(), cursor: None, count: 1 });
            }
        }
        if !suspects.is_empty() {
            return suspects;
        }

        // Quick newcomers may overfill the prefetch. A crowd of them must leave that room to one that comes later.
        let (overfull, crowd) = (self.usable_ready(now) >= 2 * prefetch_size, self.ready_crowd(now));
        let has_room = |state: &TenantState| !overfull && Some(state.waiting_since) > crowd;
        let mut candidates: Vec<_> = (self.waiting())
            .filter(|(_, state, is_new)| prefetch_size == 0 || !state.is_quick() || *is_new && has_room(state))
            .filter(|(_, state, _)| {
                state.ready.is_empty() && self.admit(&loads, state, state.running.len(), now).is_some()
            })
            .take(self.running.len() + self.limits.usual.size)
            .map(|(tenant, state, _)| (Batch { party: tenant.clone(), cursor: state.cursor, count: 0 }, state))
            .collect();

        // Each slot goes to the tenant that would have the fewest.
        let mut by_held: BinaryHeap<_> =
            candidates.iter().enumerate().map(|(place, (_, state))| Reverse((state.running.len(), place))).collect();
        while let Some(Reverse((held, place))) = by_held.pop() {
            let (batch, state) = &mut candidates[place];
            if let Some(grant) = self.admit(&loads, state, held, now) {
                loads.add(grant, now);
                batch.count += 1;
                by_held.push(Reverse((held + 1, place)));
            }
        }
        candidates.into_iter().map(|(batch, _)| batch).filter(|batch| batch.count > 0).collect()
    }

    /// Refills the ready messages once half of them are gone, from the quick tenants.
    fn prefetches(&self, now: Instant) -> Vec<Batch> {
        let (size, usable) = (self.prefetch_size(now), self.usable_ready(now));
        if size == 0 || usable > size / 2 || self.ready_bytes() >= MAX_READY_BYTES {
            return Vec::new();
        }
        let mut wanted = size - usable + self.limits.usual.size.saturating_sub(self.running.len());
        let group_size = self.group_size(now);
        // No more than a tenant's slots get through before its messages would count as stalled.
        let most =
            |state: &TenantState| state.messages_in(STALLED).saturating_mul(self.limits.per_tenant).min(2 * size);
        let chosen: Vec<_> = (self.waiting())
            .filter(|(_, state, _)| state.is_quick() && state.ready.len() <= most(state).min(size) / 2)
            .take(wanted.div_ceil(group_size.max(MIN_BATCH)))
            .collect();

        let batches = (1..=chosen.len()).rev().zip(chosen).map(|(left, (tenant, state, _))| {
            let count = wanted.div_ceil(left).min(most(state) - state.ready.len());
            wanted -= count;
            Batch { party: tenant.clone(), cursor: state.cursor, count }
        });
        batches.collect()
    }

    /// The slots that will be in use once the quick attempts have ended and the other ready messages have started.
    fn expected_loads(&self, prefetching: bool, now: Instant) -> Loads {
        let lasting = self.running.iter().filter(|it| !(prefetching && it.quick && !it.grant.is_stalled(now)));
        let mut loads = self.loads(lasting, now);
        for state in self.ready_tenants().filter(|state| !state.is_quick() && !state.is_stalled(now)) {
            for held in (state.running.len()..).take(state.ready.len()) {
                let Some(grant) = self.admit(&loads, state, held, now) else { break };
                loads.add(grant, now);
            }
        }
        loads
    }

    /// The latest time since which newcomers have come to have a message ready for each slot.
    fn ready_crowd(&self, now: Instant) -> Option<Instant> {
        let mut messages: Vec<_> = (self.ready_tenants().filter(|state| !state.is_stalled(now)))
            .flat_map(|state| state.ready.iter().map_while(move |_| state.newcomer_since(now)))
            .collect();
        messages.sort_unstable_by_key(|since| Reverse(*since));
        messages.get(self.limits.usual.size - 1).copied()
    }

    /// The waiting tenants, from the two lists in alternation, and whether each is a newcomer.
    fn waiting(&self) -> impl Iterator<Item = (&Party, &TenantState, bool)> {
        let order = [self.newcomers_first, !self.newcomers_first];
        let places = 0..self.newcomers.len().max(self.backlogged.len());
        places.flat_map(move |place| order.map(|is_new| (place, is_new))).filter_map(|(place, is_new)| {
            let tenant = if is_new { &self.newcomers } else { &self.backlogged }.get(place)?;
            Some((tenant, &self.tenants[tenant], is_new))
        })
    }

    /// It is zero unless quick messages are flowing.
    fn prefetch_size(&self, now: Instant) -> usize {
        let flowing = self.last_quick.is_some_and(|at| now < at + STALLED);
        if flowing { MAX_PREFETCH.min(self.limits.usual.size * (2 * self.group_size(now)).max(12)) } else { 0 }
    }

    /// What a stalled tenant has ready fills no slot, so it must not stop a claim.
    fn usable_ready(&self, now: Instant) -> usize {
        self.ready_tenants().filter(|state| !state.is_stalled(now)).map(|state| state.ready.len()).sum()
    }

    fn ready_bytes(&self) -> usize {
        self.ready_tenants().map(|state| state.ready_bytes).sum()
    }

    fn ready_tenants(&self) -> impl Iterator<Item = &TenantState> {
        self.ready.iter().map(|tenant| &self.tenants[tenant])
    }
}
