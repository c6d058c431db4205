use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::running::Prepared;
use super::service::{Service, about};
use super::upkeep::{Chore, Upkeep};
use crate::{Consumer, DbRole, Error, Postroom, Relay, Result, Retention, RunningWorker};

/// Runs consumers and relays. Any number of workers, in any number of processes, can share a database.
///
/// Every worker, even one with neither, also does the upkeep: it folds counts, takes back expired
/// leases, advances recovery runs and applies [`Retention`].
///
/// ```no_run
/// # async fn example(postroom: postroom::Postroom, billing: postroom::Consumer) -> postroom::Result<()> {
/// postroom.worker().consumer(billing).build(env!("CARGO_PKG_VERSION")).run(tokio::signal::ctrl_c()).await
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a worker does nothing until it is started or run"]
pub struct Worker {
    postroom: Postroom,
    consumers: Vec<Consumer>,
    relays: Vec<Relay>,
    build: Option<String>,
    poll_interval: Duration,
    drain_limit: Duration,
    retention: Retention,
}

impl Postroom {
    /// A worker with no consumers or relays yet.
    pub fn worker(&self) -> Worker {
        Worker {
            postroom: self.clone(),
            consumers: Vec::new(),
            relays: Vec::new(),
            build: None,
            poll_interval: Duration::from_millis(250),
            drain_limit: Duration::from_secs(25),
            retention: Retention::default(),
        }
    }
}

impl Worker {
    /// Adds a consumer. Each of its running handlers takes one of the pool's connections.
    pub fn consumer(mut self, consumer: Consumer) -> Self {
        self.consumers.push(consumer);
        self
    }

    /// Adds a relay.
    pub fn relay(mut self, relay: Relay) -> Self {
        self.relays.push(relay);
        self
    }

    /// Names your program's version. It is kept with each failed attempt, so a bad deploy shows.
    pub fn build(mut self, build: impl Into<String>) -> Self {
        self.build = Some(build.into());
        self
    }

    /// How often to look for work when no hint arrives. The default is 250 ms.
    pub fn poll_interval(mut self, interval: Duration) -> Self {
        self.poll_interval = interval.clamp(Duration::from_millis(1), Duration::from_secs(86_400));
        self
    }

    /// How long a shutdown waits for running messages. The default is 25 s.
    pub fn drain_limit(mut self, limit: Duration) -> Self {
        self.drain_limit = limit;
        self
    }

    /// Turns retention on.
    pub fn retention(mut self, retention: Retention) -> Self {
        self.retention = retention;
        self
    }

    /// Checks its settings and roles, and starts working in the background.
    pub async fn start(self) -> Result<RunningWorker> {
        Ok(self.prepare().await?.start())
    }

    /// Works until `shutdown` resolves, then drains.
    pub async fn run(self, shutdown: impl Future) -> Result<()> {
        let running = self.start().await?;
        shutdown.await;
        running.shutdown().await;
        Ok(())
    }

    /// Works until nothing is due, does one round of upkeep, and returns how many attempts it made.
    /// It does not wait for backoffs or delays.
    pub async fn run_once(self) -> Result<usize> {
        self.prepare().await?.run_once().await
    }

    async fn prepare(self) -> Result<Prepared> {
        // Fails if this login lacks the role.
        self.postroom.begin_as(DbRole::Worker).await?;
        let mut services = Vec::new();
        for consumer in self.consumers {
            services.push(Arc::new(Service::for_consumer(&self.postroom, consumer).await?));
        }
        for relay in self.relays {
            services.push(Arc::new(Service::for_relay(&self.postroom, relay)?));
        }
        let mut seen = HashSet::new();
        if let Some(twice) = services.iter().find(|service| !seen.insert(&service.queue)) {
            return Err(about(&twice.queue, Error::Setup("it is added twice; remove one".into())));
        }

        let host = gethostname::gethostname();
        let name =
            format!("{:.100}:{}:{:04x}", host.to_string_lossy(), std::process::id(), Uuid::new_v4().as_fields().1);
        let upkeep = Upkeep {
            postroom: self.postroom,
            name: name.into(),
            build: self.build,
            services,
            retention: self.retention,
        };
        // Registered before the first claim, so that an older worker knows to leave it its types.
        upkeep.step(Chore::Heartbeat).await?;
        Ok(Prepared { upkeep: Arc::new(upkeep), poll_interval: self.poll_interval, drain_limit: self.drain_limit })
    }
}
