//! Programs on the documented SQL functions run straight through an upgrade.

use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use sqlx::{Connection, Executor, PgConnection};
use tokio::io::{AsyncBufReadExt, BufReader};
use uuid::Uuid;

use super::released::Released;
use crate::harness::{eventually, postroom};

/// A sender and a worker, on connections that last, with prepared statements. Any error fails the test.
#[derive(Default)]
struct Traffic {
    accepted: AtomicUsize,
    handled: AtomicUsize,
    stop: AtomicBool,
}

impl Traffic {
    /// Sends each body in turn, again and again, under new ids that start with its index.
    async fn send(&self, mut connection: PgConnection, bodies: &[Vec<u8>]) {
        for (number, (index, body)) in bodies.iter().enumerate().cycle().enumerate() {
            eventually("the worker keeps up", async || (number < self.handled.load(SeqCst) + 50).then_some(())).await;
            if self.stop.load(SeqCst) {
                return;
            }
            let accept = sqlx::query_scalar::<_, String>(
                "select outcome from postroom.accept(
                     'acme', 'github', 'activity', $1, 'push', $2::text::json, ordering_key => $3)",
            );
            let key = (number % 2 == 0).then(|| (number % 10).to_string());
            let accept = accept.bind(format!("{index}/{number}")).bind(str::from_utf8(body).unwrap()).bind(key);
            assert_eq!(accept.fetch_one(&mut connection).await.unwrap(), "accepted");
            self.accepted.fetch_add(1, SeqCst);
        }
    }

    /// The manual's loop. Its handler emits, and gives up on the message `bug`.
    async fn work(&self, mut connection: PgConnection) {
        while !self.stop.load(SeqCst) || self.handled.load(SeqCst) < self.accepted.load(SeqCst) {
            let claim = sqlx::query("select * from postroom.claim('activity', 5, '2 minutes', 'sql worker')");
            let claimed = claim.fetch_all(&mut connection).await.unwrap();
            if claimed.is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            for message in claimed {
                use sqlx::Row;
                let (id, lease, name): (Uuid, Uuid, &str) =
                    (message.get("id"), message.get("lease"), message.get("message_id"));
                let call = |statement| sqlx::query(statement).bind(id).bind(lease);
                if name == "bug" {
                    call("select postroom.fail($1, $2, 'a bug', permanent => true)")
                        .execute(&mut connection)
                        .await
                        .unwrap();
                    continue;
                }
                let mut tx = connection.begin().await.unwrap();
                call("select postroom.start($1, $2)").execute(&mut *tx).await.unwrap();
                let effect =
                    sqlx::query("insert into app.effects values ('acme', $1, $2, $3) returning app.ship(tenant, $1)");
                effect.bind(name).bind(id).bind(message.get::<&[u8], _>("body")).execute(&mut *tx).await.unwrap();
                call("select postroom.complete($1, $2)").execute(&mut *tx).await.unwrap();
                tx.commit().await.unwrap();
                self.handled.fetch_add(1, SeqCst);
            }
        }
    }

    async fn until_handled(&self, more: usize) {
        let goal = self.handled.load(SeqCst) + more;
        eventually("more messages are handled", async || (self.handled.load(SeqCst) >= goal).then_some(())).await;
    }

    /// Runs beside `meanwhile`, and then handles what is left.
    async fn beside(&self, shop: &Released, bodies: &[Vec<u8>], meanwhile: impl Future) {
        let (sender, worker) = (shop.service.connect().await, shop.service.connect().await);
        tokio::join!(self.send(sender, bodies), self.work(worker), async {
            meanwhile.await;
            self.stop.store(true, SeqCst);
        });
    }

    /// Upgrades while another transaction uses `table`, and goes on only once traffic has passed the waiting step.
    async fn upgrade_past_a_lock(&self, shop: &Released, table: &str) {
        let mut open = shop.superuser().await;
        let pid: i32 = sqlx::query_scalar("select pg_backend_pid()").fetch_one(&mut open).await.unwrap();
        open.execute(sqlx::AssertSqlSafe(format!("begin; lock postroom.{table} in row exclusive mode"))).await.unwrap();
        let mut command = postroom(&["migrate"]);
        command.env("DATABASE_URL", &shop.owner.url).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut migrate = command.spawn().unwrap();
        let mut said = BufReader::new(migrate.stderr.take().unwrap()).lines();

        while !said.next_line().await.unwrap().expect("it names whom it waits for").contains(&format!(" {pid}")) {}
        self.until_handled(20).await;
        open.execute("commit").await.unwrap();

        let mut rest = Vec::new();
        while let Some(line) = said.next_line().await.unwrap() {
            rest.push(line);
        }
        assert!(migrate.wait().await.unwrap().success(), "{rest:#?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_step_that_waits_for_a_lock_says_for_whom_and_lets_traffic_pass() {
    let (shop, traffic) = (Released::restore().await, Traffic::default());

    traffic.beside(&shop, &[b"{}".into()], traffic.upgrade_past_a_lock(&shop, "envelope")).await;

    assert_eq!(shop.count("app.effects where message_id like '%/%'").await, traffic.accepted.load(SeqCst) as i64);
}

#[cfg(feature = "console")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs POSTROOM_TEST_DATA"]
async fn github_deliveries_are_handled_across_the_upgrade_and_a_dead_one_is_then_requeued_in_the_console() {
    use super::browser::{Browser, fields};
    use crate::harness::{Client, inputs};

    let (shop, traffic) = (Released::restore().await, Traffic::default());
    let bodies: Vec<_> = inputs("github").into_iter().map(|(_, body)| body).collect();
    let bug = sqlx::query("select postroom.accept('acme', 'github', 'activity', 'bug', 'push', body => $1)");
    bug.bind(&bodies[0]).execute(&mut shop.service.connect().await).await.unwrap();

    let upgrade = async {
        traffic.until_handled(bodies.len()).await;
        assert_eq!(shop.count("postroom.outcome where queue = 'activity' and state = 'DEAD'").await, 1);
        assert_eq!(shop.column("select max(version)::text from postroom.migration").await, ["1"]);
        traffic.upgrade_past_a_lock(&shop, "work").await;
        traffic.until_handled(bodies.len()).await;
    };
    traffic.beside(&shop, &bodies, upgrade).await;

    let replica = shop.serve(&["activity"]).await;
    let viewer = Client::new(replica.url(), Some(&shop.facts.keys["viewer"]));
    let [dead] = &viewer.items("tenants/acme/receipts?consumer=activity&state=DEAD").await[..] else {
        panic!("one is DEAD")
    };
    let (id, version) = (dead["id"].as_str().unwrap(), dead["version"].to_string());
    let operator = Browser::new(replica.url());
    operator.sign_in("ops@example.com", &shop.facts.password).await.unwrap();
    assert!(operator.page(&format!("/messages/{id}?tenant=acme")).await.unwrap().contains("Requeue"));
    let form = fields(&[("tenant", "acme"), ("id", id), ("version", &version)]);
    assert_eq!(operator.act("requeue", &form).await.unwrap().status, 200);
    viewer.until_state(&format!("tenants/acme/receipts/{id}"), "COMPLETED").await;

    let effects = sqlx::query_as(
        "select e.message_id, array(select f.body from app.effects f where f.receipt = e.id)
         from postroom.envelope e where e.queue = 'activity'",
    );
    let effects: Vec<(String, Vec<Vec<u8>>)> = effects.fetch_all(&mut shop.superuser().await).await.unwrap();
    assert_eq!(effects.len(), traffic.accepted.load(SeqCst) + 1);
    for (name, effects) in effects {
        let index = name.split_once('/').map_or(0, |(index, _)| index.parse().unwrap());
        assert!(effects == bodies[index..=index], "{name} has {} effects", effects.len());
    }
    assert_eq!(shop.count("postroom.event where aggregateid like '%/%'").await, traffic.accepted.load(SeqCst) as i64);
}
