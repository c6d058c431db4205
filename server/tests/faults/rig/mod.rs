//! Replicas of the real binary under load, on a PostgreSQL of their own.
//!
//! ```text
//! senders, operator -> replica -> wire -> PostgreSQL
//!          receiver <-
//! ```

mod checker;
mod cluster;
mod endpoints;
mod fault;
mod ledger;
mod neighbours;
mod operator;
mod plan;
mod pooler;
mod receiver;
mod replicas;
mod senders;
mod setup;
mod upgrade;
mod wire;
mod world;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use nix::sys::signal::Signal;
use rand::SeedableRng;
use rand::rngs::StdRng;
use sqlx::PgConnection;
use tempfile::NamedTempFile;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::harness::{Client, PATIENCE, Running, eventually};
pub use checker::Report;
use cluster::Address;
pub use cluster::Cluster;
pub use fault::{Fault, Point};
use ledger::Ledger;
use neighbours::Neighbours;
pub use plan::{Plan, setting};
use pooler::PgBouncer;
pub use pooler::Pooling;
pub use wire::Break;
use wire::Wire;
use world::World;

const REPLICAS: usize = 2;

pub struct Rig {
    pub plan: Plan,
    /// The replicas' login, which is no superuser.
    pub login: Url,
    world: Arc<World>,
    random: StdRng,
    config: NamedTempFile,
    receiver: SocketAddr,
    faults: BTreeMap<String, usize>,
    /// What makes new work, and what has to go on until that is done.
    load: Crew,
    requeuer: Crew,
    neighbours: Neighbours,
    background: JoinSet<()>,
    replicas: [Option<Running>; REPLICAS],
    wires: Vec<Wire>,
    _pooler: Option<PgBouncer>,
    pub cluster: Cluster,
}

#[derive(Default)]
struct Crew {
    tasks: JoinSet<()>,
    stop: CancellationToken,
}

impl Crew {
    async fn finish(&mut self) {
        self.stop.cancel();
        let tasks = std::mem::take(&mut self.tasks);
        timeout(PATIENCE, tasks.join_all()).await.expect("every request is answered in the end");
    }
}

impl Rig {
    pub async fn start(plan: Plan) -> Self {
        let mut rig = Self::prepare(plan, Cluster::start().await).await;
        rig.begin().await;
        rig
    }

    /// Starts the replicas and the load.
    pub async fn begin(&mut self) {
        for replica in 0..REPLICAS {
            self.start_replica(replica).await;
        }
        if self.plan.endpoints {
            self.add_endpoints().await;
        }
        let (world, stop) = (&self.world, &self.load.stop);
        let mut random = || StdRng::from_rng(&mut self.random);
        for sender in 0..self.plan.senders {
            self.load.tasks.spawn(senders::run(world.clone(), sender, self.plan, random(), stop.clone()));
        }
        self.load.tasks.spawn(operator::replay(world.clone(), random(), stop.clone()));
        self.requeuer.tasks.spawn(operator::requeue(world.clone(), self.requeuer.stop.clone()));
        self.background.spawn(watch_backlog(world.clone(), self.cluster.address.clone(), self.plan.max_backlog));
        self.until_work_goes_on().await;
    }

    pub fn admin(&self) -> Client {
        self.client(0)
    }

    fn client(&self, replica: usize) -> Client {
        Client::new(&self.world.urls.lock().unwrap()[replica], Some(&self.world.admin_key))
    }

    pub fn acknowledged(&self) -> usize {
        self.world.ledger().messages
    }

    /// Gives up only when nothing moves.
    pub async fn until_acknowledged(&self, count: usize) {
        while let before = self.acknowledged()
            && before < count
        {
            eventually("a message is acknowledged", async || (self.acknowledged() > before).then_some(())).await;
        }
    }

    /// Until further messages have been acknowledged, and further events delivered.
    pub async fn until_work_goes_on(&self) {
        let delivered = || self.world.ledger().deliveries.len();
        let before = delivered();
        self.until_acknowledged(self.acknowledged() + 50).await;
        eventually("events are delivered", async || (delivered() >= before + 10).then_some(())).await;
    }

    pub async fn until(&self, condition: &'static str) {
        let mut database = self.cluster.connect().await;
        eventually(condition, async || {
            sqlx::query_scalar::<_, bool>(condition).fetch_one(&mut database).await.unwrap().then_some(())
        })
        .await;
    }

    pub async fn finish(&mut self) -> Report {
        let (mut database, ledger) = self.wind_down().await;
        self.check(&mut database, ledger).await
    }

    pub async fn check(&self, database: &mut PgConnection, ledger: Ledger) -> Report {
        checker::check(database, ledger, self.faults.clone()).await
    }

    /// Ends the load, lets the backlog drain, and stops the replicas.
    pub async fn wind_down(&mut self) -> (PgConnection, Ledger) {
        self.until("select count(distinct action) = 2 from postroom.audit where action in ('requeue', 'replay')").await;
        self.calm_neighbours().await;
        self.load.finish().await;
        self.until("select not exists (select from postroom.status where state <> 'COMPLETED')").await;
        self.requeuer.finish().await;
        for replica in 0..REPLICAS {
            let client = self.client(replica);
            eventually("it is ready", async || (client.get("/readyz").await.status == 200).then_some(())).await;
            self.stop_replica(replica, Signal::SIGTERM).await;
        }
        self.background.shutdown().await;
        let ledger = std::mem::take(&mut *self.world.ledger());
        (self.cluster.connect().await, ledger)
    }
}

async fn watch_backlog(world: Arc<World>, database: Address, max: i64) {
    let backlog =
        "select coalesce(sum(pending + processing + retryable), 0) > $1 from postroom.counts where tenant = any ($2)";
    loop {
        if let Ok(mut connection) = database.try_connect().await {
            while let Ok(is_long) =
                sqlx::query_scalar(backlog).bind(max).bind(senders::TENANTS).fetch_one(&mut connection).await
            {
                world.backlog_is_long.store(is_long, Ordering::Relaxed);
                sleep(Duration::from_millis(250)).await;
            }
        }
        sleep(Duration::from_millis(250)).await;
    }
}
