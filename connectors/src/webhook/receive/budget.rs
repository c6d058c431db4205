use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Error;
use crate::webhook::refusal::Refusal;

/// What a request costs apart from its body, so that the budget bounds their number too.
const OVERHEAD: usize = 16 << 10;

/// Limits that all the webhook sources of a process share.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct IngressLimits {
    /// The bytes of all requests being read or stored. Beyond it they are answered 503.
    pub bytes_in_flight: usize,
    /// How long a sender has to deliver a whole body. Beyond it the answer is 408.
    pub body_timeout: Duration,
}

impl Default for IngressLimits {
    fn default() -> Self {
        Self { bytes_in_flight: 256 << 20, body_timeout: Duration::from_secs(10) }
    }
}

impl IngressLimits {
    /// Replaces the default of 256 MiB.
    pub fn bytes_in_flight(self, bytes_in_flight: usize) -> Self {
        Self { bytes_in_flight, ..self }
    }

    /// Replaces the default of 10 s.
    pub fn body_timeout(self, body_timeout: Duration) -> Self {
        Self { body_timeout, ..self }
    }
}

pub(super) struct Budget {
    limits: IngressLimits,
    free: Arc<Semaphore>,
}

impl Budget {
    pub fn new(limits: IngressLimits) -> Result<Self, Error> {
        if limits.body_timeout.is_zero() {
            return Err(Error::setting("body_timeout", "must be more than zero"));
        }
        let free = Semaphore::new(limits.bytes_in_flight.min(Semaphore::MAX_PERMITS));
        let free = Arc::new(free);
        Ok(Self { limits, free })
    }

    /// Without room for its largest body, a source would answer "try again later" for ever.
    pub fn check_room_for(&self, max_bytes: usize) -> Result<(), Error> {
        let needed = max_bytes + OVERHEAD;
        if needed > self.limits.bytes_in_flight {
            let problem = format!("needs a limit of at least {needed} bytes in flight");
            return Err(Error::setting("max_bytes", problem));
        }
        Ok(())
    }

    /// Reads a body. Its bytes count against the budget until the permit is dropped.
    pub async fn read(&self, body: Body, max_bytes: usize) -> Result<(Bytes, OwnedSemaphorePermit), Refusal> {
        tokio::time::timeout(self.limits.body_timeout, self.collect(body, max_bytes))
            .await
            .unwrap_or(Err(Refusal::SlowBody))
    }

    async fn collect(&self, body: Body, max_bytes: usize) -> Result<(Bytes, OwnedSemaphorePermit), Refusal> {
        if body.size_hint().lower() > max_bytes as u64 {
            return Err(Refusal::TooLarge(max_bytes, "bytes"));
        }
        let mut reserved = self.reserve(OVERHEAD)?;
        let mut bytes = Vec::new();
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Refusal::malformed("the body was cut short"))?;
            if bytes.len() + chunk.len() > max_bytes {
                return Err(Refusal::TooLarge(max_bytes, "bytes"));
            }
            // Charged as they arrive: a Content-Length costs a stranger nothing to claim.
            reserved.merge(self.reserve(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        bytes.shrink_to_fit();
        Ok((bytes.into(), reserved))
    }

    /// Never waits: half-read bodies that wait for each other's bytes would deadlock.
    fn reserve(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Refusal> {
        let bytes = u32::try_from(bytes).map_err(|_| Refusal::Overloaded)?;
        let permit = self.free.clone().try_acquire_many_owned(bytes);
        permit.map_err(|_| Refusal::Overloaded)
    }
}
