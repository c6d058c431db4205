use postroom::ingress::Delivery;
use postroom::{Error as EngineError, NewReceipt, Payload, Postroom, Source};

use super::backoff::Backoff;
use super::route::{Verdict, verdict};
use super::{Message, Route};
use crate::Error;
use crate::sources::payload_limit;

/// The most payload bytes in one transaction, unless one message alone has more.
const BATCH_BYTES: usize = 8 << 20;

/// What a receipt counts for at least, which bounds their number too.
const LEAST_BYTES: usize = 8 << 10;

/// The most that the engine takes in one batch. A message's receipts all go in one.
const ENGINE_BATCH_BYTES: usize = 256 << 20;

/// The database's side of a broker source.
pub(crate) struct Intake {
    postroom: Postroom,
    route: Route,
    max_bytes: usize,
}

/// A message that is not yet stored, and what is to become of it.
struct Pending {
    delivery: Delivery,
    plan: Result<Vec<NewReceipt>, Verdict>,
}

impl Intake {
    pub fn new(postroom: &Postroom, route: Route) -> Result<Self, Error> {
        if route.tenant.is_some() && route.tenant_header.is_some() {
            return Err(Error::setting("tenant", "cannot be set with `tenant_header`"));
        }
        let max_bytes = payload_limit(route.max_bytes, Payload::DEFAULT_MAX_BYTES)?;
        if max_bytes * route.consumers.len() > ENGINE_BATCH_BYTES {
            return Err(Error::setting("max_bytes", "times the number of consumers must be at most 256 MiB"));
        }
        Ok(Self { postroom: postroom.clone(), max_bytes, route })
    }

    pub fn source(&self) -> &Source {
        &self.route.name
    }

    /// Waits until the database answers. Messages taken before then could only be held.
    pub(super) async fn ready(&self) {
        let mut backoff = Backoff::new();
        while let Err(error) = self.postroom.ping().await {
            tracing::warn!(source = %self.source(), %error, "waiting for the database");
            backoff.wait().await;
        }
    }

    /// Returns once every message is committed, in order, as receipts or as a dead letter.
    ///
    /// Through an outage or a full backlog it holds the messages and tries again. Giving them back
    /// would spend their deliveries, and brokers drop a message that has had too many.
    pub async fn store(&self, messages: impl IntoIterator<Item = Message>) {
        let mut batch = Vec::new();
        let mut bytes = 0;
        for message in messages {
            let size = message.body.len().max(LEAST_BYTES) * self.route.consumers.len();
            if bytes + size > BATCH_BYTES {
                self.store_batch(std::mem::take(&mut batch)).await;
                bytes = 0;
            }
            bytes += size;
            let (delivery, plan) = self.route.read(message, self.max_bytes);
            batch.push(Pending { delivery, plan });
        }
        self.store_batch(batch).await;
    }

    async fn store_batch(&self, mut batch: Vec<Pending>) {
        let mut backoff = Backoff::new();
        while !batch.is_empty() {
            let before = batch.len();
            let stored = match self.accept(&mut batch).await {
                Ok(()) => self.dead_letter(&mut batch).await,
                error => error,
            };
            if let Err(error) = stored {
                let (source, held) = (self.source(), batch.len());
                tracing::warn!(%source, held, %error, "holding messages until they can be stored");
                if held < before {
                    backoff = Backoff::new();
                }
                backoff.wait().await;
            }
        }
    }

    /// Takes what is stored out of `batch`, and marks what never can be.
    async fn accept(&self, batch: &mut Vec<Pending>) -> postroom::Result<()> {
        let plans = batch.iter().filter_map(|pending| pending.plan.as_ref().ok());
        let receipts: Vec<_> = plans.flatten().cloned().collect();
        if receipts.is_empty() {
            return Ok(());
        }
        let mut results = self.postroom.accept_batch(receipts).await?.into_iter();

        let mut obstacle = Ok(());
        batch.retain_mut(|pending| {
            let Ok(receipts) = &mut pending.plan else {
                return true;
            };
            let mut refusal = None;
            receipts.retain(|_| match results.next().expect("a result for each receipt") {
                Ok(_) => false,
                Err(error @ (EngineError::Invalid { .. } | EngineError::TooLarge { .. })) => {
                    refusal = Some(verdict(error));
                    true
                }
                Err(error) => {
                    obstacle = Err(error);
                    true
                }
            });
            let unfinished = !receipts.is_empty();
            if let Some(refusal) = refusal {
                pending.plan = Err(refusal);
            }
            unfinished
        });
        obstacle
    }

    async fn dead_letter(&self, batch: &mut Vec<Pending>) -> postroom::Result<()> {
        while let Some(Pending { delivery, plan: Err((reason, detail)) }) = batch.first() {
            let id = self.postroom.ingress().set_aside(delivery, *reason, detail).await?;
            tracing::warn!(source = %self.source(), %id, %reason, "dead-lettered a message");
            batch.remove(0);
        }
        Ok(())
    }
}
