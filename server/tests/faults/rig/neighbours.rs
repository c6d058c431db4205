//! Tenants that misbehave in every way at once, and a quiet one that must not notice.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use sqlx::Executor;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::cluster::Address;
use super::senders::Message;
use super::world::World;
use super::{Break, Crew, REPLICAS, Rig};
use crate::harness::{PATIENCE, eventually};

/// Each holds its ordering key and its aggregates in an open transaction, and posts under that key.
const LOCKING: [&str; 2] = ["locking", "locking-too"];
/// Their handlers hang, and so does the receiver for their events.
pub const HANGING: [&str; 3] = ["hanging", "hanging-too", "hanging-still"];
pub const NEIGHBOURS: [&str; 8] =
    [LOCKING[0], LOCKING[1], HANGING[0], HANGING[1], HANGING[2], "bulky", "capped", "paused"];
const PAUSED: [&str; 2] = ["capped", "paused"];

const PROBES: usize = 20;
/// How many further faults they misbehave through.
const STAMINA: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    Refused(&'static str),
    ReceiverHung,
    ResendAnswered,
}

#[derive(Default)]
pub struct Neighbours {
    crew: Crew,
    /// How many more faults they misbehave through, if they do now.
    faults_left: Option<usize>,
    episodes: usize,
}

impl Rig {
    /// Returns once each has met its trouble, and the quiet tenant's messages have then gone all the way to the receiver.
    pub(super) async fn let_neighbours_misbehave(&mut self) {
        self.calm_neighbours().await;
        // What earlier faults have left, such as a connection that swallows bytes, would disturb anyone.
        if self.faults.len() > 1 {
            self.wires.iter().for_each(|wire| wire.suffer(Break::Cut));
        }
        for replica in 0..REPLICAS {
            let client = self.client(replica);
            eventually("it is ready", async || (client.get("/readyz").await.status == 200).then_some(())).await;
        }
        sleep(Duration::from_secs(1)).await;
        self.until_work_goes_on().await;

        let world = self.world.clone();
        world.ledger().signs.clear();
        world.is_strict.store(true, Ordering::SeqCst);
        self.start_neighbours().await;
        let expected = [Sign::Refused(LOCKING[0]), Sign::Refused("capped"), Sign::ReceiverHung, Sign::ResendAnswered];
        let hang = "select exists (select from pg_stat_activity where wait_event = 'PgSleep')";
        let watched = async {
            let all_seen = || expected.iter().all(|sign| world.ledger().signs.contains(sign));
            eventually("each neighbour is in trouble", async || all_seen().then_some(())).await;
            self.until(hang).await;
            let before = probes_delivered(&world);
            eventually("the quiet tenant goes on", async || {
                (probes_delivered(&world) >= before + PROBES).then_some(())
            })
            .await;
        };
        let disturbed = async {
            while world.ledger().disturbances.is_empty() {
                sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::select! {
            () = watched => {}
            () = disturbed => {}
        }
        world.is_strict.store(false, Ordering::SeqCst);
    }

    async fn start_neighbours(&mut self) {
        let (world, address, neighbours) = (&self.world, &self.cluster.address, &mut self.neighbours);
        (neighbours.episodes, neighbours.faults_left) = (neighbours.episodes + 1, Some(STAMINA));
        self.cluster.connect().await.execute("insert into app.misbehaving default values").await.unwrap();
        world.receiver_hangs.send_replace(true);
        for tenant in PAUSED {
            let reason = Some(r#"{"reason": "a drill"}"#.into());
            world.insist(&mut 0, &world.admin_key, &format!("tenants/{tenant}/pause"), reason).await;
        }

        let (episode, Crew { tasks, stop }) = (neighbours.episodes, &mut neighbours.crew);
        for tenant in NEIGHBOURS.into_iter().filter(|&tenant| tenant != "bulky") {
            tasks.spawn(post(world.clone(), tenant, episode, stop.clone()));
        }
        for tenant in LOCKING {
            tasks.spawn(hold_locks(address.clone(), tenant, stop.clone()));
        }
        tasks.spawn(resend_in_bulk(world.clone(), episode, stop.clone()));
        // A message that takes as long as a hanging handler is given has waited for one.
        tasks.spawn(probe(world.clone(), episode, self.plan.deadline.min(PATIENCE / 2), stop.clone()));
    }

    pub(super) async fn tire_neighbours(&mut self) {
        match self.neighbours.faults_left {
            Some(0) => self.calm_neighbours().await,
            left => self.neighbours.faults_left = left.map(|left| left - 1),
        }
    }

    pub(super) async fn calm_neighbours(&mut self) {
        if self.neighbours.faults_left.take().is_none() {
            return;
        }
        let world = &self.world;
        self.neighbours.crew.stop.cancel();
        self.cluster.connect().await.execute("delete from app.misbehaving").await.unwrap();
        world.receiver_hangs.send_replace(false);
        for tenant in PAUSED {
            world.insist(&mut 0, &world.admin_key, &format!("tenants/{tenant}/resume"), Some("{}".into())).await;
        }
        std::mem::take(&mut self.neighbours.crew).finish().await;
    }
}

/// Five messages a second, whether or not the earlier ones were answered, up to more than a replica has slots.
async fn post(world: Arc<World>, tenant: &'static str, episode: usize, stop: CancellationToken) {
    let mut posts = JoinSet::new();
    for mut serial in (0..60).take_while(|_| !stop.is_cancelled()) {
        let event_type = if HANGING.contains(&tenant) && serial % 2 == 0 { "hanging" } else { "emitting" };
        // They race each other, so to the checker each has the same place in its key.
        let message = Message {
            ordering_key: LOCKING.contains(&tenant).then(|| "key".into()),
            ..Message::new(tenant, format!("{episode}.{serial}-0"), event_type)
        };
        let world = world.clone();
        posts.spawn(async move { message.send(&world, &mut serial).await });
        sleep(Duration::from_millis(200)).await;
    }
    posts.join_all().await;
}

/// It starts late, so that some of the tenant's events are being relayed. Nothing of it ever commits.
async fn hold_locks(database: Address, tenant: &'static str, stop: CancellationToken) {
    let hold = async || -> sqlx::Result<()> {
        sleep(Duration::from_millis(500)).await;
        let mut connection = database.try_connect().await?;
        connection.execute("begin").await?;
        let lock = "select postroom.accept($1, 'shop', 'ledger', 'never', 'plain', '{}', ordering_key => 'key'),
                           (select count(postroom.emit($1, 'account', n::text, 'never', '0')) from generate_series(0, 19) n)";
        sqlx::query(lock).bind(tenant).execute(&mut connection).await?;
        loop {
            sleep(Duration::from_millis(200)).await;
            connection.execute("select").await?;
        }
    };
    // A fault can end the transaction, and then it starts again.
    stop.run_until_cancelled(async { while hold().await.is_err() {} }).await;
}

/// 3.8 MB of numbers, sent again and again with other spacing.
async fn resend_in_bulk(world: Arc<World>, episode: usize, stop: CancellationToken) {
    let numbers = "17,".repeat(1_270_000);
    let spaced = |spaces: usize| Message {
        payload: Some(format!("[{numbers}{}1]", " ".repeat(spaces))),
        ..Message::new("bulky", format!("{episode}-0"), "plain")
    };
    spaced(0).send(&world, &mut 0).await;
    for mut round in (1..).take_while(|_| !stop.is_cancelled()) {
        stop.run_until_cancelled(spaced(round).send_copy(&world, &mut round)).await;
        world.ledger().signs.insert(Sign::ResendAnswered);
        stop.run_until_cancelled(sleep(Duration::from_secs(2))).await;
    }
}

/// Sends one message at a time, and waits until the event that it causes has reached the receiver.
async fn probe(world: Arc<World>, episode: usize, limit: Duration, stop: CancellationToken) {
    for mut serial in (0..).take_while(|_| world.is_strict.load(Ordering::SeqCst)) {
        let (id, before, started) = (format!("{episode}-{serial}"), probes_delivered(&world), Instant::now());
        Message::new("quiet", id.clone(), "emitting").send(&world, &mut serial).await;
        while probes_delivered(&world) == before && started.elapsed() < limit && !stop.is_cancelled() {
            sleep(Duration::from_millis(10)).await;
        }
        if world.is_strict.load(Ordering::SeqCst) {
            let (mut ledger, took) = (world.ledger(), started.elapsed());
            ledger.slowest_probe = ledger.slowest_probe.max(took);
            ledger
                .disturbances
                .extend((took >= limit).then(|| format!("the message {id} was not through after {limit:?}")));
        }
    }
}

fn probes_delivered(world: &World) -> usize {
    world.ledger().probes.len()
}
