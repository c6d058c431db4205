//! A worker's tasks, from start to drain.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::dispatcher::Dispatcher;
use super::slot::Slot;
use super::upkeep::{Chore, Upkeep};
use crate::Result;
use crate::wake::Wake;

/// After the drain limit: how long abandoned messages have to be given back.
const GIVE_BACK_LIMIT: Duration = Duration::from_secs(3);

/// A worker that has passed its checks.
pub(super) struct Prepared {
    pub upkeep: Arc<Upkeep>,
    pub poll_interval: Duration,
    pub drain_limit: Duration,
}

/// A started [`Worker`](crate::Worker). Dropping it stops it dead, as a crash would: use
/// [`shutdown`](Self::shutdown).
#[must_use = "dropping it stops the worker"]
pub struct RunningWorker {
    upkeep: Arc<Upkeep>,
    drain_limit: Duration,
    stop: CancellationToken,
    abandon: CancellationToken,
    /// Slots and dispatchers, which end by themselves on `stop`.
    draining: JoinSet<()>,
    background: JoinSet<()>,
}

impl Prepared {
    pub fn start(self) -> RunningWorker {
        let mut running = self.start_slots();
        for mut dispatcher in self.dispatchers() {
            let stop = running.stop.clone();
            running.draining.spawn(async move {
                // Only the wait is cancelled. A claim that is under way has to be given back.
                while stop.run_until_cancelled(dispatcher.wait()).await.is_some() {
                    dispatcher.turn().await;
                }
                dispatcher.give_back(Duration::ZERO).await;
            });
        }
        for chore in Chore::ALL {
            running.background.spawn(self.upkeep.clone().repeat(chore));
        }
        let channels: Vec<_> = self.upkeep.services.iter().map(|service| Wake::channel(&service.queue)).collect();
        if !channels.is_empty() {
            running.background.spawn(self.upkeep.postroom.waker().clone().listen(channels));
        }
        running
    }

    pub async fn run_once(self) -> Result<usize> {
        let mut running = self.start_slots();
        running.background.spawn(self.upkeep.clone().repeat(Chore::Heartbeat));
        let mut dispatchers = self.dispatchers();
        let result = self.drain_all(&mut dispatchers).await;
        for dispatcher in &dispatchers {
            dispatcher.give_back(Duration::ZERO).await;
        }
        running.shutdown().await;
        result
    }

    async fn drain_all(&self, dispatchers: &mut [Dispatcher]) -> Result<usize> {
        let attempts = || self.upkeep.services.iter().map(|service| service.attempts.load(Ordering::Relaxed)).sum();
        while self.upkeep.step(Chore::ExpireLeases).await? {}
        self.upkeep.step(Chore::AdvanceRuns).await?;
        // One queue's handlers can give another work, so go round until a round does nothing.
        loop {
            let before: usize = attempts();
            for dispatcher in &mut *dispatchers {
                dispatcher.drain().await?;
            }
            if attempts() == before {
                break;
            }
        }
        while self.upkeep.step(Chore::Retention).await? {}
        while self.upkeep.step(Chore::FoldCounts).await? {}
        Ok(attempts())
    }

    fn start_slots(&self) -> RunningWorker {
        let (stop, abandon) = (CancellationToken::new(), CancellationToken::new());
        let mut draining = JoinSet::new();
        for service in &self.upkeep.services {
            for _ in 0..service.policy.concurrency {
                draining.spawn(Slot::new(service.clone(), stop.child_token(), abandon.child_token()).run());
            }
        }
        let upkeep = self.upkeep.clone();
        RunningWorker { upkeep, drain_limit: self.drain_limit, stop, abandon, draining, background: JoinSet::new() }
    }

    fn dispatchers(&self) -> Vec<Dispatcher> {
        let suspects = Arc::new(Semaphore::new(1));
        let services = self.upkeep.services.iter().cloned();
        services
            .map(|service| Dispatcher::new(service, self.upkeep.name.clone(), self.poll_interval, suspects.clone()))
            .collect()
    }
}

impl RunningWorker {
    /// Stops claiming, gives back what has not started, and lets running messages finish. Those that
    /// outlast the drain limit are rolled back and given back too, with no attempt spent.
    pub async fn shutdown(mut self) {
        self.stop.cancel();
        if timeout(self.drain_limit, join(&mut self.draining)).await.is_err() {
            self.abandon.cancel();
            if timeout(GIVE_BACK_LIMIT, join(&mut self.draining)).await.is_err() {
                tracing::warn!("stopping with messages still leased; their leases will expire");
            }
        }
        self.background.shutdown().await;
        if !matches!(timeout(GIVE_BACK_LIMIT, self.upkeep.deregister()).await, Ok(Ok(()))) {
            tracing::warn!("could not sign the worker off; it will show as live for half a minute");
        }
    }
}

async fn join(tasks: &mut JoinSet<()>) {
    while let Some(result) = tasks.join_next().await {
        if let Err(error) = result {
            tracing::error!(%error, "a worker task ended abnormally");
        }
    }
}

impl fmt::Debug for RunningWorker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunningWorker").field("name", &self.upkeep.name).finish_non_exhaustive()
    }
}
