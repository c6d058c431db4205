use std::sync::Arc;

use postroom::access::{ExposeSecret, NewKey};
use postroom::admin::{Admin, Channel, Grant, Principal, Role, Scope};
use postroom::{Migration, Postroom};
use rand::SeedableRng;
use rand::rngs::StdRng;
use sqlx::{AssertSqlSafe, Executor};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::wire::Wire;
use super::world::World;
use super::{Cluster, Crew, Plan, REPLICAS, Rig, receiver, replicas};

impl Rig {
    /// Installs the schema and the application, and starts no replica. The wires lead to the port of
    /// `pooler`, if there is one.
    pub async fn prepare(plan: Plan, cluster: Cluster, pooler: Option<u16>) -> Self {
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

        let pool = Postroom::pool_options().connect(login.as_str()).await.unwrap();
        Migration::default().run(&pool).await.unwrap();
        superuser.execute(include_str!("application.sql")).await.unwrap();
        let admin = Postroom::new(pool.clone()).await.unwrap().admin(Principal::trusted("rig", Channel::Library));
        let world = Arc::new(World::new(key(&admin, Role::Sender).await, key(&admin, Role::Admin).await));
        pool.close().await;
        // All of this was committed lazily, and must not be what a crash loses.
        superuser.execute("checkpoint").await.unwrap();

        let mut random = StdRng::seed_from_u64(plan.seed);
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = replicas::config(&plan, socket.local_addr().unwrap());
        let mut background = JoinSet::new();
        background.spawn(receiver::run(world.clone(), socket, plan.trouble_one_in, StdRng::from_rng(&mut random)));

        let target = pooler.map_or(cluster.address.port.clone(), |port| watch::channel(port).1);
        let mut wires = Vec::new();
        for _ in 0..REPLICAS {
            wires.push(Wire::to(target.clone()).await);
        }
        Self {
            plan,
            login,
            world,
            random,
            config,
            faults: Default::default(),
            load: Crew::default(),
            requeuer: Crew::default(),
            background,
            replicas: Default::default(),
            wires,
            cluster,
        }
    }
}

async fn key(admin: &Admin, role: Role) -> String {
    let grant = Grant { scope: Scope::AllTenants, role };
    let issued = admin.add_key(&NewKey::new(role.to_string(), grant)).await;
    issued.unwrap().secret.expose_secret().into()
}
