//! Compares the database with what the senders, the receiver and the operator saw.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Duration;

use sqlx::{Executor, PgConnection};

use super::ledger::Ledger;

#[derive(Debug)]
pub struct Report {
    pub messages: i64,
    pub effects: i64,
    pub events: i64,
    pub deliveries: usize,
    pub requeues: i64,
    pub replays: i64,
    pub probes: usize,
    pub slowest_probe: Duration,
    pub faults: BTreeMap<String, usize>,
    /// For each broken promise: how often, and an example.
    pub damage: BTreeMap<String, (i64, String)>,
}

pub async fn check(database: &mut PgConnection, ledger: Ledger, faults: BTreeMap<String, usize>) -> Report {
    load(database, &ledger).await;
    database.execute(include_str!("damage.sql")).await.unwrap();
    let found: Vec<(String, i64, String)> =
        sqlx::query_as("select what, count(*), min(subject) from damage group by what")
            .fetch_all(&mut *database)
            .await
            .unwrap();
    let mut damage: BTreeMap<_, _> = found.into_iter().map(|(what, count, example)| (what, (count, example))).collect();
    for (what, cases) in [
        ("a replica misbehaved", &ledger.surprises),
        ("a quiet tenant was refused or kept waiting", &ledger.disturbances),
    ] {
        damage.extend(cases.first().map(|example| (what.into(), (cases.len() as i64, example.clone()))));
    }

    let (messages, effects, events, requeues, replays) = sqlx::query_as(
        "select (select count(*) from (select distinct tenant, message_id from ack) messages),
                (select count(*) from app.effects),
                (select count(*) from postroom.event),
                (select count(*) from postroom.audit where action = 'requeue'),
                (select count(*) from postroom.audit where action = 'replay')",
    )
    .fetch_one(database)
    .await
    .unwrap();
    let (deliveries, probes, slowest_probe) = (ledger.deliveries.len(), ledger.probes.len(), ledger.slowest_probe);
    Report { messages, effects, events, deliveries, requeues, replays, probes, slowest_probe, faults, damage }
}

async fn load(database: &mut PgConnection, ledger: &Ledger) {
    let tables = r#"
        set work_mem = '256MB';
        create temporary table ack (id uuid, tenant text collate "C", message_id text collate "C");
        create temporary table action (verb text collate "C", subject uuid, version bigint, confirmed boolean);
        create temporary table delivery (
            id uuid, tenant text collate "C", account text, entry integer, replayed boolean, endpoint text, position serial
        )"#;
    database.execute(tables).await.unwrap();

    let acks = ledger.acks.iter().map(|ack| format!("{},{},{}", ack.id, ack.tenant, ack.message_id));
    copy(database, "copy ack from stdin csv", acks).await;
    let actions = ledger.actions.iter().map(|it| format!("{},{},{},{}", it.verb, it.subject, it.version, it.confirmed));
    copy(database, "copy action from stdin csv", actions).await;
    let deliveries = ledger.deliveries.iter().map(|(id, event)| {
        let replayed = event.replay_of.is_some();
        format!("{id},{},{},{},{replayed},{}", event.tenant, event.aggregate_id, event.data, event.endpoint)
    });
    copy(database, "copy delivery (id, tenant, account, entry, replayed, endpoint) from stdin csv", deliveries).await;
    database.execute("analyze").await.unwrap();
}

async fn copy(database: &mut PgConnection, statement: &str, rows: impl Iterator<Item = String>) {
    let mut text = String::new();
    rows.for_each(|row| writeln!(text, "{row}").unwrap());
    let mut copy = database.copy_in_raw(statement).await.unwrap();
    copy.send(text.as_bytes()).await.unwrap();
    copy.finish().await.unwrap();
}

impl Report {
    #[track_caller]
    pub fn assert_sound(&self) {
        println!("{self}");
        assert!(self.damage.is_empty(), "{self}");
        assert!(self.events > 0 && self.requeues > 0 && self.replays > 0, "the load proved too little:\n{self}");
    }

    #[track_caller]
    pub fn assert_shows(&self, damage: &str) {
        assert!(self.damage.contains_key(damage), "the checker did not find that {damage}:\n{self}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "messages    {} acknowledged", self.messages)?;
        writeln!(f, "operator    {} requeues, {} replays of receipts and events", self.requeues, self.replays)?;
        writeln!(f, "effects     {}, with those of replayed receipts", self.effects)?;
        writeln!(f, "events      {}, in {} deliveries", self.events, self.deliveries)?;
        if self.probes > 0 {
            writeln!(
                f,
                "quiet       {} messages beside bad neighbours, the slowest in {:.0?}",
                self.probes, self.slowest_probe
            )?;
        }
        writeln!(f, "faults      {}", self.faults.values().sum::<usize>())?;
        for (fault, count) in &self.faults {
            writeln!(f, "  {count:>4} {fault}")?;
        }
        write!(f, "damage      {}", if self.damage.is_empty() { "none" } else { "FOUND" })?;
        for (what, (count, example)) in &self.damage {
            write!(f, "\n  {count:>4} {what}, such as {example}")?;
        }
        Ok(())
    }
}
