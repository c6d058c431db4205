//! An upgrade under the rig's load, from the release that the plan names.
#![allow(dead_code, reason = "only `make test-upgrade` has a released binary")]

use std::sync::atomic::Ordering;
use std::time::Duration;

use nix::sys::signal::Signal;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::time::{Instant, sleep};

use super::ledger::Ack;
use super::{REPLICAS, Rig};
use crate::harness::postroom;

/// The release's own function stores them. Handling them all would take many minutes, so those after the first
/// `WAITING` are completed by writing schema 1's tables as its `complete` does.
const HISTORY: &str = "
    select count(*) from generate_series(0, RECEIPTS / 5000 - 1) batch, postroom.accept_batch(array(
        select row(
            'archive', 'shop', 'ledger', 'old-' || n, 'plain',
            convert_to(format('{\"tenant\":\"archive\",\"id\":\"old-%s\",\"cents\":1.10}', n), 'UTF8'),
            null, null, null, null, null, null, null, null, null, null, null
        )::postroom.new_receipt
        from generate_series(batch * 5000, batch * 5000 + 4999) n
    ));
    with done as (
        delete from postroom.work where id > (select id from postroom.work order by id offset WAITING - 1 limit 1) returning *
    ), ended as (
        insert into postroom.outcome (id, version, ended_at, attempts, tenant, kind, queue, state)
        select id, 3, now(), 1, tenant, kind, queue, 'COMPLETED' from done
    )
    insert into app.effects (receipt, replayed, tenant, context, message_id, event_type, body)
    select id, false, e.tenant, e.tenant, e.message_id, e.event_type, e.body from done join postroom.envelope e using (id);
    select postroom.recount('archive', 'receipt', 'ledger', 'PENDING', 'COMPLETED', RECEIPTS - WAITING)";

impl Rig {
    /// Call it before the replicas start. `receipts` is a multiple of 5,000, and `waiting` of them stay PENDING.
    pub async fn add_history(&self, receipts: usize, waiting: usize) {
        let mut database = self.cluster.connect().await;
        let history = HISTORY.replace("RECEIPTS", &receipts.to_string()).replace("WAITING", &waiting.to_string());
        database.execute(AssertSqlSafe(history)).await.unwrap();
        database.execute("vacuum analyze").await.unwrap();

        let stored =
            sqlx::query_as("select id, message_id from postroom.envelope").fetch_all(&mut database).await.unwrap();
        assert_eq!(stored.len(), receipts);
        self.world.ledger().acks.extend(stored.into_iter().map(|(id, message_id)| Ack {
            id,
            tenant: "archive",
            message_id,
        }));
    }

    /// Migrates beside the released replicas, lets them run on for a while, and then replaces them one at a time.
    /// Returns how long the migration took, and the application's longest transaction during it.
    pub async fn upgrade(&mut self) -> (Duration, Duration) {
        *self.faults.entry("Upgrade".into()).or_default() += 1;
        self.world.is_upgrading.store(true, Ordering::SeqCst);
        let mut application = PgConnection::connect(self.login.as_str()).await.unwrap();
        let (started, mut longest) = (Instant::now(), Duration::ZERO);
        let mut migrate = postroom(&["migrate"]).env("DATABASE_URL", self.login.as_str()).spawn().unwrap();
        while migrate.try_wait().unwrap().is_none() {
            let began = Instant::now();
            let write = "begin;
                         select postroom.accept('shop', 'shop', 'ledger', 'never', 'plain', '{}', ordering_key => 'key'),
                                postroom.emit('shop', 'account', '0', 'never', '0');
                         rollback";
            application.execute(write).await.unwrap();
            longest = longest.max(began.elapsed());
            sleep(Duration::from_millis(10)).await;
        }
        let took = started.elapsed();
        assert!(migrate.wait().await.unwrap().success());

        sleep(self.plan.deadline * 3).await;
        let refusal = self.try_start_replica(0).await.err().expect("the release does not start on the new schema");
        assert!(refusal.contains("upgrade this program"), "{refusal}");
        self.plan.released = None;
        for replica in 0..REPLICAS {
            self.stop_replica(replica, Signal::SIGTERM).await;
            // It may log errors about a schema that it does not know.
            self.world.ledger().surprises.retain(|surprise| !surprise.contains("ERROR"));
            self.start_replica(replica).await;
        }
        self.world.is_upgrading.store(false, Ordering::SeqCst);
        self.until_work_goes_on().await;
        (took, longest)
    }
}
