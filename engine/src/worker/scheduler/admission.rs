//! Whether a tenant may have one more slot.

use std::time::Instant;

use super::tenant::TenantState;
use super::{Running, Scheduler};
use crate::Policy;
use crate::worker::capacity::{Capacity, Grant, Load, STALLED, Speed};

/// Under [`Policy::AUTO`], the most slots that a queue grows to.
const MAX_AUTO_SLOTS: usize = 128;
/// The same two figures for a destination with endpoints. There a slot costs only a socket, and a thousand may hang.
const ENDPOINT_SLOTS: usize = 128;
const MAX_ENDPOINT_SLOTS: usize = 4096;
/// Slow and unknown tenants get no added slot while the running messages are this large.
const MAX_RUNNING_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug)]
pub(in crate::worker) struct Limits {
    /// The slots that the queue has while no attempt is stalled.
    pub(super) usual: Capacity,
    /// The most that it ever has. Under [`Policy::AUTO`] a stalled attempt moves out of the usual slots, into these.
    pub(super) ceiling: Capacity,
    pub(super) per_tenant: usize,
    pub(super) per_transaction: usize,
    /// Whether these are the automatic limits of a destination with endpoints.
    pub(super) for_endpoints: bool,
}

impl Limits {
    /// `connections` is how many a consumer's handlers may hold. A relay needs none.
    pub fn new(policy: &Policy, per_transaction: usize, connections: Option<usize>) -> Self {
        let most = if policy.concurrency == Policy::AUTO { MAX_AUTO_SLOTS } else { policy.concurrency };
        let capacity = |slots: usize| {
            // A `tenant_concurrency` that leaves fewer slots than the reserve is meant to.
            let left = policy.tenant_concurrency.map_or(usize::MAX, |limit| slots - limit);
            Capacity::new(slots.min(connections.unwrap_or(usize::MAX))).reserving_at_most(left)
        };
        let per_tenant = policy.tenant_concurrency.unwrap_or(policy.usual_slots());
        let (usual, ceiling) = (capacity(policy.usual_slots()), capacity(most));
        Self { usual, ceiling, per_tenant, per_transaction, for_endpoints: false }
    }

    pub fn for_endpoints(policy: &Policy) -> Self {
        let limits = Self::new(policy, 1, None);
        if policy.concurrency != Policy::AUTO {
            return limits;
        }
        let (usual, ceiling) = (Capacity::new(ENDPOINT_SLOTS), Capacity::new(MAX_ENDPOINT_SLOTS));
        Self { usual, ceiling, for_endpoints: true, ..limits }
    }
}

/// One slot, as the two capacities granted it.
#[derive(Clone, Copy)]
pub(super) struct SlotGrant {
    usual: Grant,
    ceiling: Grant,
}

impl SlotGrant {
    pub fn is_stalled(self, now: Instant) -> bool {
        self.usual.age(now) >= STALLED
    }
}

/// The slots in use.
pub(super) struct Loads {
    all: Load,
    not_stalled: Load,
    bytes: usize,
}

impl Loads {
    pub fn add(&mut self, grant: SlotGrant, now: Instant) {
        self.all.add(grant.ceiling, now);
        if !grant.is_stalled(now) {
            self.not_stalled.add(grant.usual, now);
        }
    }
}

impl Scheduler {
    /// The slots of these attempts, and of the lasting ones.
    pub(super) fn loads<'a>(&self, running: impl Iterator<Item = &'a Running>, now: Instant) -> Loads {
        let all = Load::of_slow(self.lasting.len());
        let mut loads = Loads { all, not_stalled: Load::default(), bytes: self.lasting_bytes };
        for running in running {
            loads.add(running.grant, now);
            loads.bytes += running.bytes;
        }
        loads
    }

    /// Whether anyone at all could have one more slot.
    pub(super) fn has_room(&self, loads: &Loads) -> bool {
        loads.not_stalled.used < self.limits.usual.size && loads.all.used < self.limits.ceiling.size
    }

    /// Grants one more slot to a tenant that holds `held`, if it may have it.
    pub(super) fn admit(&self, loads: &Loads, state: &TenantState, held: usize, now: Instant) -> Option<SlotGrant> {
        let Limits { usual, ceiling, per_tenant, .. } = self.limits;
        if held >= per_tenant {
            return None;
        }
        let speed = state.speed(held, now);
        let grant = ceiling.admit(&loads.all, speed, held, now)?;
        if usual.size == ceiling.size {
            return Some(SlotGrant { usual: grant, ceiling: grant });
        }
        if self.limits.for_endpoints {
            // Every endpoint may have one slot. Further ones need its answers to keep coming, and leave half of all free.
            let may_have = held == 0 || state.keeps_answering(now) && loads.all.used < ceiling.size / 2;
            let fits = loads.not_stalled.used + usize::from(held > 0) < usual.size
                && (speed == Speed::Normal || loads.bytes < MAX_RUNNING_BYTES);
            return (may_have && fits).then_some(SlotGrant { usual: grant, ceiling: grant });
        }
        // The added slots give every tenant one, and are otherwise only for tenants whose attempts keep ending.
        let may_add = match speed {
            Speed::Normal | Speed::Medium => !state.is_stalled(now),
            _ => held == 0 && loads.bytes < MAX_RUNNING_BYTES,
        };
        let usual = usual.admit(if may_add { &loads.not_stalled } else { &loads.all }, speed, held, now)?;
        Some(SlotGrant { usual, ceiling: grant })
    }

    /// Of the tenants with ready messages that may have a slot, the place of the first with the fewest running.
    pub(super) fn next_to_start(&self, now: Instant) -> Option<(usize, SlotGrant)> {
        if self.ready.is_empty() {
            return None;
        }
        let loads = self.loads(self.running.iter(), now);
        if !self.has_room(&loads) {
            return None;
        }
        let (mut fewest, mut best) = (usize::MAX, None);
        for (place, tenant) in self.ready.iter().enumerate() {
            let state = &self.tenants[tenant];
            let held = state.running.len();
            if held < fewest
                && let Some(grant) = self.admit(&loads, state, held, now)
            {
                (fewest, best) = (held, Some((place, grant)));
            }
            if fewest == 0 {
                break;
            }
        }
        best
    }
}
