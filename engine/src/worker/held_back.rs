//! The tenants that a limit has held back, and when to claim for them again. The database enforces the limit.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::party::Party;
use super::scheduler::{Batch, Scheduler};
use crate::Tenant;

/// At a high rate, waiting this long makes a claim take several messages.
const MIN_WAIT: Duration = Duration::from_millis(20);
/// A limit may be raised meanwhile.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// The attempts that fill a tenant's concurrency may be another worker's, and end unseen.
const CONCURRENCY_WAIT: Duration = Duration::from_millis(100);

/// What a claim says of a tenant that it held back.
#[derive(sqlx::FromRow)]
pub(super) struct LimitWait {
    tenant: Tenant,
    /// The seconds until its rate has room. `None` if it waits for an attempt to end.
    wait: Option<f64>,
}

#[derive(Default)]
pub(super) struct HeldBack {
    tenants: HashMap<Party, Hold>,
    next_offer: Option<Instant>,
}

/// It lasts until a claim holds nothing of the tenant back, so that an attempt which ends during a claim is not missed.
struct Hold {
    cursor: DateTime<Utc>,
    /// `None` once the tenant has been offered again.
    until: Option<Instant>,
    awaits_an_ending: bool,
}

impl HeldBack {
    /// Takes in the result of a claim for these batches.
    pub fn note(&mut self, batches: &[&Batch], waits: &[LimitWait], now: Instant) {
        let waits: HashMap<_, _> = waits.iter().map(|held| (&held.tenant, held.wait)).collect();
        for batch in batches {
            let (Some(wait), Some(cursor)) = (waits.get(&batch.party.tenant), batch.cursor) else {
                self.tenants.remove(&batch.party);
                continue;
            };
            let until = now + wait.map_or(CONCURRENCY_WAIT, Duration::from_secs_f64).clamp(MIN_WAIT, MAX_WAIT);
            let hold = Hold { cursor, until: Some(until), awaits_an_ending: wait.is_none() };
            self.tenants.insert(batch.party.clone(), hold);
            self.next_offer = Some(self.next_offer.map_or(until, |next| next.min(until)));
        }
    }

    /// Where the tenant's messages start, if they wait for one of its attempts to end.
    pub fn awaits_an_ending(&self, tenant: &Party) -> Option<DateTime<Utc>> {
        self.tenants.get(tenant).filter(|hold| hold.awaits_an_ending).map(|hold| hold.cursor)
    }

    pub fn next_offer(&self) -> Option<Instant> {
        self.next_offer
    }

    /// Offers the scheduler the tenants whose wait is over. Those that are close together share a claim.
    pub fn offer_again(&mut self, scheduler: &mut Scheduler, now: Instant) {
        if self.next_offer.is_none_or(|next| now < next) {
            return;
        }
        for (tenant, hold) in &mut self.tenants {
            if hold.until.take_if(|until| *until <= now).is_some() {
                scheduler.offer_again(tenant, hold.cursor, now);
            }
        }
        self.next_offer =
            self.tenants.values().filter_map(|hold| hold.until).min().map(|next| next.max(now + MIN_WAIT));
    }
}
