use std::time::Duration;

use nix::sys::signal::Signal;
use rand::Rng;
use sqlx::{Connection, Executor, PgConnection};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::senders::Message;
use super::wire::Break;
use super::{REPLICAS, Rig};
use crate::harness::{PATIENCE, eventually};

const HELD_IS_DONE: &str = "
    select not exists (
        select from postroom.envelope e join postroom.status s using (id)
        where e.message_id between 'held-' and 'held.' and e.replay_of is null and s.state <> 'COMPLETED'
    )";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// SIGKILL to one replica, wherever it is.
    Kill,
    /// SIGKILL to all replicas, while a message stands at this point.
    KillAt(Point),
    Terminate,
    /// SIGSTOP to one replica, for longer than its leases.
    Freeze,
    OneWire(Break),
    AllWires(Break),
    RestartDatabase,
    KillDatabase,
    Failover,
    /// The database's address leads to a standby for two seconds, and the standby stays up afterwards.
    VisitStandby,
    /// Some tenants misbehave in every way, and go on doing so through the next few faults.
    BadNeighbours,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// The accept is committing, and will never be acknowledged.
    BeforeAck,
    AfterClaim,
    /// The handler has written and emitted.
    BeforeCommit,
    /// The handler's commit will land, and nobody will hear of it.
    InCommit,
}

impl Fault {
    /// Each kind, with how often it comes in 50 faults.
    pub const MIX: [(Self, usize); 16] = [
        (Self::Kill, 10),
        (Self::KillAt(Point::BeforeAck), 2),
        (Self::KillAt(Point::AfterClaim), 2),
        (Self::KillAt(Point::BeforeCommit), 2),
        (Self::KillAt(Point::InCommit), 2),
        (Self::Terminate, 7),
        (Self::Freeze, 2),
        (Self::OneWire(Break::Cut), 6),
        (Self::AllWires(Break::Cut), 5),
        (Self::OneWire(Break::Swallow), 2),
        (Self::OneWire(Break::SwallowReplies), 1),
        (Self::RestartDatabase, 3),
        (Self::KillDatabase, 3),
        (Self::Failover, 1),
        (Self::VisitStandby, 1),
        (Self::BadNeighbours, 1),
    ];
}

impl Rig {
    /// Returns once whatever was stopped has been started again. Recovering is left to the replicas.
    pub async fn suffer(&mut self, fault: Fault) {
        *self.faults.entry(format!("{fault:?}")).or_default() += 1;
        self.tire_neighbours().await;
        let victim = self.random.random_range(0..REPLICAS);
        match fault {
            Fault::Kill => {
                self.stop_replica(victim, Signal::SIGKILL).await;
                self.start_replica(victim).await;
            }
            Fault::Terminate => {
                self.stop_replica(victim, Signal::SIGTERM).await;
                self.start_replica(victim).await;
            }
            Fault::KillAt(point) => self.kill_at(point).await,
            Fault::Freeze => {
                self.signal(victim, Signal::SIGSTOP);
                sleep(self.plan.deadline * 2 + Duration::from_secs(1)).await;
                self.signal(victim, Signal::SIGCONT);
            }
            Fault::OneWire(how) => self.wires[victim].suffer(how),
            Fault::AllWires(how) => self.wires.iter().for_each(|wire| wire.suffer(how)),
            Fault::RestartDatabase => self.cluster.restart().await,
            Fault::KillDatabase => {
                self.cluster.stop_wal_writer().await;
                self.until_acknowledged(self.acknowledged() + 20).await;
                self.cluster.kill_and_recover().await;
            }
            Fault::Failover => {
                let standby = self.cluster.add_synchronous_standby().await;
                self.until_work_goes_on().await;
                self.cluster.fail_over(standby).await;
            }
            Fault::VisitStandby => self.visit_standby().await,
            Fault::BadNeighbours => self.let_neighbours_misbehave().await,
        }
    }

    /// A pooler keeps its own connections, so only the replicas that connect directly go there.
    async fn visit_standby(&mut self) {
        let standby = self.cluster.add_standby("visited").await;
        for replica in (0..REPLICAS).filter(|&replica| !self.plan.is_pooled(replica)) {
            let client = self.client(replica);
            self.wires[replica].detour(Some(standby.port()));
            self.wires[replica].suffer(Break::Cut);
            eventually("it says that it cannot write", async || {
                client.get("/readyz").await.text().contains("read-only").then_some(())
            })
            .await;
            sleep(Duration::from_secs(2)).await;
            self.wires[replica].detour(None);
        }
        let mut visited = PgConnection::connect(self.cluster.address.url_at(standby.port()).as_str()).await.unwrap();
        let writers = "select from pg_stat_activity where application_name in ('postroom ingress', 'postroom worker')";
        eventually("the replicas have left the standby", async || {
            visited.fetch_optional(writers).await.unwrap().is_none().then_some(())
        })
        .await;
        self.until_work_goes_on().await;
        self.cluster.remove_standby(standby, "visited").await;
    }

    /// Takes a running handler's lease away, and lets it go on once its successor is running too.
    /// The plan's deadline has to outlast that.
    pub async fn overtake_a_handler(&mut self) {
        *self.faults.entry("Overtake".into()).or_default() += 1;
        let (mut gate, sending) = self.hold_at(Point::AfterClaim).await;
        let expire = "update postroom.work set leased_until = now() - interval '1 second'
                      where id in (select id from postroom.envelope where event_type = 'held_after_claim')";
        gate.execute(expire).await.unwrap();
        until_waiting(&mut gate, 2).await;
        gate.close().await.unwrap();
        sending.await.unwrap();
    }

    async fn kill_at(&mut self, point: Point) {
        let (gate, sending) = self.hold_at(point).await;
        for replica in 0..REPLICAS {
            self.stop_replica(replica, Signal::SIGKILL).await;
        }
        gate.close().await.unwrap();
        for replica in 0..REPLICAS {
            self.start_replica(replica).await;
        }
        let status = timeout(PATIENCE, sending).await.expect("the held message is acknowledged").unwrap();
        assert!(point != Point::BeforeAck || status == 200, "the commit landed, so the retry is a duplicate");
    }

    /// Sends a message, which waits at `point` while the returned connection lives.
    async fn hold_at(&mut self, point: Point) -> (PgConnection, AbortOnDropHandle<u16>) {
        // An earlier one that is still under way would stand at the gate in this one's place.
        self.until(HELD_IS_DONE).await;
        let mut gate = self.cluster.connect().await;
        gate.execute("select pg_advisory_lock(1)").await.unwrap();
        let event_type = match point {
            Point::BeforeAck => "held_in_accept",
            Point::AfterClaim => "held_after_claim",
            Point::BeforeCommit => "held_before_commit",
            Point::InCommit => "held_in_commit",
        };
        // A tenant of its own, so that it waits behind no backlog.
        let id = format!("held-{}", self.faults.values().sum::<usize>());
        let (message, world) = (Message::new("hooli", id, event_type), self.world.clone());
        let sending = AbortOnDropHandle::new(tokio::spawn(async move { message.send(&world, &mut 0).await }));
        until_waiting(&mut gate, 1).await;
        (gate, sending)
    }
}

async fn until_waiting(gate: &mut PgConnection, count: i64) {
    let waiting = "select count(*) >= $1 from pg_locks where locktype = 'advisory' and objid = 1 and not granted";
    eventually("the message stands at the gate", async || {
        sqlx::query_scalar::<_, bool>(waiting).bind(count).fetch_one(&mut *gate).await.unwrap().then_some(())
    })
    .await;
}
