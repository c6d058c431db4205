//! How concurrent accepts share connections, so that one tenant's locks and large bodies delay no other's.
//!
//! Deliveries of all tenants share batches, which wait only an instant for a lock and do nothing slow. A tenant
//! that meets a lock gets batches of its own for a while. A delivery that is locked out, large, or in need of a
//! comparison is written alone, and between two tries it holds nothing. All that is not a shared batch takes
//! turns on half of the pool, with one turn at a time for each tenant and purpose.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, timeout};

use super::accept::LOCK_WAIT;
use super::store::{Stored, store_promptly};
use super::{Accepted, NewReceipt, Outcome};
use crate::db::{Batched, CALL_LIMIT, Coalescer};
use crate::keyed_semaphore::{KeyedPermit, KeyedSemaphore};
use crate::{Error, Postroom, Queue, Result, Tenant};

/// Long enough for the other batch to commit, when both write under one key.
const BATCH_LOCK_WAIT: Duration = Duration::from_millis(25);
/// A delivery that is locked out waits in the lock's line for longer when nobody needs its connection. Without
/// that, it would never get a key that the application's transactions pass from one to the next.
const SHORT_LOCK_WAIT: Duration = Duration::from_millis(5);
const LONG_LOCK_WAIT: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// How long after its last lock a tenant stays out of the shared batches.
const APART_FOR: Duration = Duration::from_secs(5);
const LARGE_BYTES: usize = 256 << 10;
const WAITING_PER_TENANT: usize = 10_000;

pub(crate) struct Writers {
    shared: Coalescer<Delivery>,
    apart: Mutex<HashMap<Tenant, Apart>>,
    own_turns: KeyedSemaphore<(Tenant, Purpose)>,
    turns: Semaphore,
    capacity: usize,
}

struct Apart {
    batches: Coalescer<Delivery>,
    until: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    OwnBatch,
    LockedOut,
    Slow,
}

/// One tenant's receipts for one message, one for each consumer.
struct Delivery {
    receipts: Vec<NewReceipt>,
    apart: bool,
}

struct Turn<'a> {
    _own: KeyedPermit<(Tenant, Purpose)>,
    _shared: SemaphorePermit<'a>,
}

impl Writers {
    pub fn new(connections: u32) -> Self {
        let capacity = (connections as usize / 2).clamp(1, 1000);
        Self {
            shared: Coalescer::default(),
            apart: Mutex::default(),
            own_turns: KeyedSemaphore::new(1, WAITING_PER_TENANT),
            turns: Semaphore::new(capacity),
            capacity,
        }
    }

    /// `None` if its batch failed, perhaps over somebody else's message.
    async fn write_in_batch(&self, postroom: &Postroom, receipts: &[NewReceipt]) -> Result<Option<Vec<Stored>>> {
        let answer = {
            let apart = self.apart();
            let own = apart.get(&receipts[0].0.tenant).filter(|apart| apart.until > Instant::now());
            let delivery = Delivery { receipts: receipts.to_vec(), apart: own.is_some() };
            own.map_or(&self.shared, |own| &own.batches).submit(postroom, delivery)?
        };
        Ok(answer.await.ok())
    }

    async fn write_alone(&self, postroom: &Postroom, receipts: &[NewReceipt], purpose: Purpose) -> Result<Vec<Stored>> {
        let asked = Instant::now();
        let _turn = self.turn(&receipts[0].0.tenant, purpose).await?;
        let unhurried = asked.elapsed() < SHORT_LOCK_WAIT && self.turns.available_permits() >= self.capacity / 2;
        let max_wait = if unhurried { LONG_LOCK_WAIT } else { SHORT_LOCK_WAIT };

        let stored = store_and_commit(postroom, receipts, max_wait, purpose == Purpose::Slow).await?;
        postroom.wake_consumers(newly_stored(receipts, &stored));
        Ok(stored)
    }

    async fn turn(&self, tenant: &Tenant, purpose: Purpose) -> Result<Turn<'_>> {
        let own = self.own_turns.acquire((tenant.clone(), purpose)).await?;
        Ok(Turn { _own: own, _shared: self.turns.acquire().await.expect("it is never closed") })
    }

    fn keep_apart(&self, tenant: &Tenant) {
        let (mut apart, now) = (self.apart(), Instant::now());
        if !apart.contains_key(tenant) {
            apart.retain(|_, other| other.until > now);
        }
        let fresh = || Apart { batches: Coalescer::default(), until: now };
        apart.entry(tenant.clone()).or_insert_with(fresh).until = now + APART_FOR;
    }

    fn apart(&self) -> MutexGuard<'_, HashMap<Tenant, Apart>> {
        self.apart.lock().expect("nothing panics under this lock")
    }
}

impl Postroom {
    /// Accepts one message for one or more consumers. The new receipts commit together.
    pub(crate) async fn accept_delivery(&self, receipts: Vec<NewReceipt>) -> Result<Vec<Result<Accepted>>> {
        let accept = async {
            let (writers, started) = (self.writers(), Instant::now());
            let batched =
                if size(&receipts) < LARGE_BYTES { writers.write_in_batch(self, &receipts).await? } else { None };
            let mut stored = match batched {
                Some(stored) => stored,
                None => writers.write_alone(self, &receipts, Purpose::Slow).await?,
            };

            loop {
                let (open, again): (Vec<_>, Vec<_>) = (stored.iter_mut().zip(&receipts))
                    .filter(|(stored, _)| !matches!(stored, Stored::Answered(_)))
                    .map(|(stored, receipt)| (stored, receipt.clone()))
                    .unzip();
                let purpose = match open.first() {
                    None => break,
                    Some(Stored::Busy) if started.elapsed() > LOCK_WAIT => return Err(Error::Timeout),
                    Some(Stored::Busy) => {
                        writers.keep_apart(&receipts[0].0.tenant);
                        sleep(LONGEST_PAUSE.min(started.elapsed() / 8)).await;
                        Purpose::LockedOut
                    }
                    Some(_) => Purpose::Slow,
                };
                for (place, next) in open.into_iter().zip(writers.write_alone(self, &again, purpose).await?) {
                    *place = next;
                }
            }
            let answers = stored.into_iter().filter_map(|stored| match stored {
                Stored::Answered(answer) => Some(answer),
                _ => None,
            });
            Ok(answers.collect())
        };
        if receipts.is_empty() { Ok(Vec::new()) } else { timeout(CALL_LIMIT, accept).await? }
    }

    pub(crate) fn wake_consumers<'a>(&self, receipts: impl IntoIterator<Item = &'a NewReceipt>) {
        let consumers: BTreeSet<_> = receipts.into_iter().map(|receipt| &receipt.0.consumer).collect();
        for consumer in consumers {
            self.wake(&Queue::Consumer(consumer.clone()));
        }
    }
}

impl Batched for Delivery {
    type Answer = Vec<Stored>;

    fn tenant(&self) -> &str {
        self.receipts[0].0.tenant.as_str()
    }

    fn bytes(&self) -> usize {
        size(&self.receipts)
    }

    async fn write(postroom: &Postroom, batch: &[Self]) -> Result<Vec<Self::Answer>> {
        let receipts: Vec<_> = batch.iter().flat_map(|delivery| delivery.receipts.iter().cloned()).collect();
        let (_turn, max_wait) = match batch[0].apart {
            true => (Some(postroom.writers().turn(&receipts[0].0.tenant, Purpose::OwnBatch).await?), SHORT_LOCK_WAIT),
            false => (None, BATCH_LOCK_WAIT),
        };

        // One round trip, unless the database's default would make racing writers fail each other.
        let stored = if postroom.reads_committed() {
            let mut connection = postroom.connection().await?;
            let stored = store_promptly(&mut connection, &receipts, max_wait, false).await?;
            connection.note_written();
            stored
        } else {
            store_and_commit(postroom, &receipts, max_wait, false).await?
        };
        postroom.wake_consumers(newly_stored(&receipts, &stored));

        let mut stored = stored.into_iter();
        Ok(batch.iter().map(|delivery| stored.by_ref().take(delivery.receipts.len()).collect()).collect())
    }
}

async fn store_and_commit(
    postroom: &Postroom,
    receipts: &[NewReceipt],
    max_wait: Duration,
    compare: bool,
) -> Result<Vec<Stored>> {
    let mut tx = postroom.begin_within(CALL_LIMIT).await?;
    let stored = store_promptly(&mut tx, receipts, max_wait, compare).await?;
    tx.commit_written().await?;
    Ok(stored)
}

/// Only these are worth a hint. A worker scans at a limited rate, so needless hints delay the scan that matters.
fn newly_stored<'a>(receipts: &'a [NewReceipt], stored: &[Stored]) -> impl Iterator<Item = &'a NewReceipt> {
    let is_new =
        |stored: &Stored| matches!(stored, Stored::Answered(Ok(answer)) if answer.outcome == Outcome::Accepted);
    receipts.iter().zip(stored).filter(move |(_, stored)| is_new(stored)).map(|(receipt, _)| receipt)
}

fn size(receipts: &[NewReceipt]) -> usize {
    receipts.iter().map(|receipt| receipt.0.body.len()).sum()
}
