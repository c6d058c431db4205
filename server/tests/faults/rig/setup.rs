use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::StdRng;
use sqlx::{AssertSqlSafe, Executor};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::neighbours::Neighbours;
use super::pooler::PgBouncer;
use super::wire::Wire;
use super::world::World;
use super::{Cluster, Crew, Plan, REPLICAS, Rig, receiver, replicas};
use crate::harness::run;

impl Rig {
    /// Installs the schema and the application, and starts no replica.
    pub async fn prepare(plan: Plan, cluster: Cluster) -> Self {
        println!("POSTROOM_TEST_SEED={}", plan.seed);
        let mut login = cluster.address.url();
        login.set_username("shop").unwrap();
        let mut superuser = cluster.connect().await;
        let owner = format!(
            "create role shop login createrole password '{}';
             alter database postgres owner to shop;
             alter database postgres set app.accounts = {}",
            login.password().unwrap(),
            plan.accounts,
        );
        superuser.execute(AssertSqlSafe(owner)).await.unwrap();

        let postroom = async |line: &str| {
            let mut command = replicas::command(plan.released, &line.split(' ').collect::<Vec<_>>());
            run(command.env("DATABASE_URL", login.as_str()), "").await.ok().trim_end().to_owned()
        };
        postroom("migrate").await;
        superuser.execute(include_str!("application.sql")).await.unwrap();
        postroom("backlog-cap --tenant capped --set 5").await;
        let key = async |role| postroom(&format!("key add {role} --role {role} --all-tenants")).await;
        let world = Arc::new(World::new(key("sender").await, key("admin").await));
        // All of this was committed lazily, and must not be what a crash loses.
        superuser.execute("checkpoint").await.unwrap();

        let mut random = StdRng::seed_from_u64(plan.seed);
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let receiver = socket.local_addr().unwrap();
        let config = replicas::config(&plan, receiver);
        let mut background = JoinSet::new();
        background.spawn(receiver::run(world.clone(), socket, plan, StdRng::from_rng(&mut random)));

        let pooler = match plan.pooling {
            Some(pooling) => Some(PgBouncer::before(&cluster, pooling).await),
            None => None,
        };
        let mut wires = Vec::new();
        for replica in 0..REPLICAS {
            let pooler = pooler.as_ref().filter(|_| plan.is_pooled(replica));
            wires.push(Wire::to(pooler.map_or(cluster.address.port.clone(), |it| watch::channel(it.port).1)).await);
        }
        Self {
            plan,
            login,
            world,
            random,
            config,
            receiver,
            faults: Default::default(),
            load: Crew::default(),
            requeuer: Crew::default(),
            neighbours: Neighbours::default(),
            background,
            replicas: Default::default(),
            wires,
            _pooler: pooler,
            cluster,
        }
    }
}
