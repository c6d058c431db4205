//! Finds the tenants that have something due in one queue, and offers them to its scheduler.
//!
//! A scan of the newest messages is cheap, but misses late commits and bursts. A full scan backs it up. That one steps
//! through every waiting tenant, and over the dead index entries of a backlog, so a busy queue runs it beside its claims.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::timeout;

use super::claims::Claim;
use super::service::Service;
use crate::Result;
use crate::db::CALL_LIMIT;

/// Full scans may take this fraction of the time.
const FULL_SCAN_COST_RATIO: u32 = 30;
const MAX_FULL_SCAN_GAP: Duration = Duration::from_secs(5);
/// How far the cheaper scan reaches back, for transactions that committed late.
const OVERLAP: Duration = Duration::from_secs(1);

pub(super) struct Scans {
    service: Arc<Service>,
    /// When the last scan of either kind started.
    pub last: Instant,
    next_full: Instant,
    /// The full scan that runs beside the claims, if there is one. It returns when the next is due.
    background: JoinSet<Result<Instant>>,
}

impl Scans {
    pub fn new(service: Arc<Service>) -> Self {
        let now = Instant::now();
        Self { service, last: now, next_full: now, background: JoinSet::new() }
    }

    pub async fn scan(&mut self, claim: &mut Claim<'_>) -> Result<()> {
        if let Some(Ok(ended)) = self.background.try_join_next() {
            self.next_full = ended?;
        }
        let started = Instant::now();
        let wants_full = started >= self.next_full && self.background.is_empty();
        if wants_full && self.service.scheduler().is_idle() {
            self.next_full = scan_all(&self.service, claim).await?;
        } else {
            if wants_full {
                self.background.spawn(scan_all_apart(self.service.clone()));
            }
            offer_due(&self.service, claim, Some(self.last.elapsed() + OVERLAP)).await?;
        }
        self.last = started;
        Ok(())
    }
}

async fn scan_all_apart(service: Arc<Service>) -> Result<Instant> {
    let scan = async {
        let mut claim = Claim::begin(&service).await?;
        let next = scan_all(&service, &mut claim).await?;
        claim.commit().await?;
        service.freed.notify_one();
        Ok(next)
    };
    timeout(CALL_LIMIT, scan).await?
}

/// Returns when the next full scan is due.
async fn scan_all(service: &Service, claim: &mut Claim<'_>) -> Result<Instant> {
    let started = Instant::now();
    offer_due(service, claim, None).await?;
    Ok(started + MAX_FULL_SCAN_GAP.min(started.elapsed() * FULL_SCAN_COST_RATIO))
}

async fn offer_due(service: &Service, claim: &mut Claim<'_>, within: Option<Duration>) -> Result<()> {
    let due = claim.due_tenants(within).await?;
    let (mut scheduler, now) = (service.scheduler(), Instant::now());
    // Each goes to the front, so the oldest ends up first.
    due.iter().rev().for_each(|(tenant, cursor)| scheduler.offer(tenant, *cursor, now));
    Ok(())
}
