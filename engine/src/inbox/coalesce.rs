//! Concurrent accepts share a commit. There is no timer: a batch is whatever arrived while the last
//! one was being written, so a lone message waits for nothing.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use super::accept::store;
use super::{Accepted, NewReceipt};
use crate::handle::CALL_LIMIT;
use crate::{Error, Postroom, Result};

/// Two, so that one batch is written while the other waits for its flush to disk.
const WRITERS: usize = 2;
const BATCH_COUNT: usize = 128;
const BATCH_BYTES: usize = 4 << 20;
const QUEUE_COUNT: usize = 10_000;
const QUEUE_BYTES: usize = 256 << 20;
/// A batch that meets somebody's open transaction breaks up, so that only the message concerned waits.
const LOCK_WAIT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Coalescer(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    callers: VecDeque<(NewReceipt, Reply)>,
    bytes: usize,
    writers: usize,
}

type Reply = oneshot::Sender<Result<Accepted>>;

impl Coalescer {
    /// The reply is dropped unsent if the shared commit fails.
    pub(super) fn submit(
        &self,
        postroom: &Postroom,
        receipt: NewReceipt,
    ) -> Result<oneshot::Receiver<Result<Accepted>>> {
        let mut waiting = self.waiting();
        if waiting.callers.len() >= QUEUE_COUNT || waiting.bytes >= QUEUE_BYTES {
            return Err(Error::Overloaded);
        }
        let (reply, answer) = oneshot::channel();
        waiting.bytes += receipt.0.body.len();
        waiting.callers.push_back((receipt, reply));
        if waiting.writers < WRITERS {
            waiting.writers += 1;
            tokio::spawn(write_until_empty(postroom.clone()));
        }
        Ok(answer)
    }

    /// An empty result retires the writer that asked.
    fn next_batch(&self) -> Option<(Vec<NewReceipt>, Vec<Reply>)> {
        let mut waiting = self.waiting();
        let (mut receipts, mut replies, mut bytes) = (Vec::new(), Vec::new(), 0);
        while receipts.len() < BATCH_COUNT
            && bytes < BATCH_BYTES
            && let Some((receipt, reply)) = waiting.callers.pop_front()
        {
            waiting.bytes -= receipt.0.body.len();
            if !reply.is_closed() {
                bytes += receipt.0.body.len();
                receipts.push(receipt);
                replies.push(reply);
            }
        }
        if receipts.is_empty() {
            waiting.writers -= 1;
            return None;
        }
        Some((receipts, replies))
    }

    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

async fn write_until_empty(postroom: Postroom) {
    while let Some((receipts, replies)) = postroom.coalescer().next_batch() {
        let write = async { store(&mut *postroom.connection().await?, &receipts, Some(LOCK_WAIT)).await };
        if let Ok(Ok(results)) = timeout(CALL_LIMIT / 2, write).await {
            postroom.wake_consumers(&receipts);
            for (reply, result) in replies.into_iter().zip(results) {
                // A caller that has given up will send its message again, and hear "duplicate".
                let _ = reply.send(result);
            }
        }
    }
}
