//! Rebalances, damaged records, and topics that are made anew.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::Result;
use postroom::NewReceipt;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::producer::{FutureProducer, FutureRecord};

use super::super::Pipe;
use super::{client, create_topic, open};
use crate::outbox::json;
use crate::stage::{Stage, until};

/// Sends records with no headers. Each partition has a key of its own.
async fn produce(pipe: &Pipe, records: impl IntoIterator<Item = (i32, String)>) -> Result<()> {
    let producer: FutureProducer = client(&pipe.server).set("enable.idempotence", "true").create()?;
    let mut deliveries = Vec::new();
    for (partition, payload) in records {
        let key = partition.to_string();
        let record = FutureRecord::to(&pipe.name).partition(partition).key(&key).payload(&payload);
        deliveries.push(producer.send_result(record).map_err(|(error, _)| error)?);
    }
    for delivery in deliveries {
        tokio::time::timeout(Duration::from_secs(60), delivery).await??.map_err(|(error, _)| error)?;
    }
    Ok(())
}

fn in_one_partition(payloads: &[&str]) -> Vec<(i32, String)> {
    payloads.iter().map(|payload| (0, payload.to_string())).collect()
}

async fn make_anew(pipe: &Pipe) -> Result<()> {
    let admin: AdminClient<_> = client(&pipe.server).create()?;
    assert_eq!(admin.delete_topics(&[&pipe.name], &AdminOptions::new()).await?, [Ok(pipe.name.clone())]);
    create_topic(&pipe.server, &pipe.name).await
}

fn source(pipe: &Pipe) -> String {
    format!("tenant = 'acme'\n{}", pipe.source)
}

async fn count(stage: &Stage, table: &str) -> Result<i64> {
    let statement = sqlx::AssertSqlSafe(format!("select count(*) from postroom.{table}"));
    Ok(sqlx::query_scalar(statement).fetch_one(&stage.observer).await?)
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn records_at_the_offsets_of_a_deleted_topic_are_new_and_still_deduplicate() -> Result<()> {
    let (pipe, stage) = (open().await?, Stage::new().await?);
    // Receipts of schema 1, which have no fingerprint. The first is of a record that the topic still has.
    for (offset, payload) in [(0, "1"), (2, "9")] {
        let receipt = NewReceipt::builder().tenant("acme").source("test").consumer("work").event_type(&pipe.name);
        stage
            .postroom
            .accept(receipt.message_id(format!("{}/0/{offset}", pipe.name)).payload(json(payload)).build()?)
            .await?;
    }
    produce(&pipe, in_one_partition(&["1", "2"])).await?;
    let running = stage.serve(&source(&pipe)).await?;
    assert_eq!(stage.wait_for_receipts(3).await?[2].message_id, format!("{}/0/1", pipe.name));
    running.stop().await?;

    make_anew(&pipe).await?;
    produce(&pipe, in_one_partition(&["3", "2", "4", "5"])).await?;
    let running = stage.serve(&source(&pipe)).await?;
    stage.wait_for_receipts(7).await?;
    running.stop().await?;
    // Another group reads them all again.
    produce(&pipe, in_one_partition(&["6"])).await?;
    let _running = stage.serve(&source(&pipe).replace("group = '", "group = 'other-")).await?;

    let receipts = stage.wait_for_receipts(8).await?;
    assert_eq!(receipts.into_iter().flat_map(|it| it.body).collect::<Vec<_>>(), b"19232456");
    assert_eq!((count(&stage, "duplicate").await?, count(&stage, "conflict").await?), (5, 0));
    Ok(())
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn a_running_source_reads_a_topic_that_is_made_anew_from_its_start() -> Result<()> {
    let (pipe, stage) = (open().await?, Stage::new().await?);
    // With its buffer full, a source asks nothing of the broker, and so never sees the topic missing.
    let _running = stage.serve(&format!("{}\nproperties = {{ 'queued.min.messages' = '1' }}", source(&pipe))).await?;
    let lock = stage.block_accepts().await?;
    for payload in ["1", "2"] {
        produce(&pipe, in_one_partition(&[payload])).await?;
        stage.blocked_backend().await?;
    }

    make_anew(&pipe).await?;
    produce(&pipe, in_one_partition(&["3", "4", "5"])).await?;
    lock.rollback().await?;

    let last = async || Ok(Some(stage.receipts().await?).filter(|all| all.iter().any(|it| it.body == b"5")));
    let payloads: Vec<_> = until("the last record", last).await?.into_iter().flat_map(|it| it.body).collect();
    assert!(payloads.ends_with(b"345"), "{}", payloads.escape_ascii());
    Ok(())
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn members_that_join_leave_or_are_expelled_lose_nothing_and_keep_the_order() -> Result<()> {
    let (pipe, stage) = (open().await?, Stage::new().await?);
    let numbered = |numbers: std::ops::Range<i32>| numbers.map(|number| (number % 4, number.to_string()));
    // By default a member that waits for the database is expelled only after five minutes.
    let impatient = "properties = { 'max.poll.interval.ms' = '3000', 'session.timeout.ms' = '3000', \
                                    'heartbeat.interval.ms' = '500' }";
    let impatient = format!("{}\n{impatient}", source(&pipe));
    let _first = stage.serve(&impatient).await?;
    produce(&pipe, numbered(0..100)).await?;
    stage.wait_for_receipts(100).await?;

    // The first member is stuck with records in hand until the second has its partitions, and is stuck too.
    let lock = stage.block_accepts().await?;
    produce(&pipe, numbered(100..600)).await?;
    stage.blocked_backend().await?;
    let second = stage.serve(&impatient).await?;
    let stuck = "select from pg_locks where relation = 'postroom.held'::regclass and not granted having count(*) > 1";
    until("both to wait", async || Ok(sqlx::query(stuck).fetch_optional(&stage.observer).await?)).await?;
    lock.rollback().await?;
    stage.wait_for_receipts(300).await?;
    second.stop().await?;
    produce(&pipe, numbered(600..700)).await?;

    let receipts = stage.wait_for_receipts(700).await?;
    for partition in 0..4 {
        let of_key = receipts.iter().filter(|it| it.ordering_key == Some(partition.to_string()));
        let expected = numbered(0..700).filter(|(its, _)| *its == partition).map(|(_, payload)| payload.into_bytes());
        assert!(of_key.map(|it| it.body.clone()).eq(expected));
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs the brokers from tests/tools/install"]
async fn a_record_that_arrives_damaged_is_fetched_again_and_not_skipped() -> Result<()> {
    let (pipe, stage, log) = (open().await?, Stage::new().await?, tempfile::NamedTempFile::new()?);
    let _logging = tracing::subscriber::set_default(tracing_subscriber::fmt().with_writer(log.reopen()?).finish());
    for payload in ["1", "fragile", "3"] {
        produce(&pipe, in_one_partition(&[payload])).await?;
    }
    let path = pipe.server.folder.join(format!("data/{}-0/00000000000000000000.log", pipe.name));
    let place = std::fs::read(&path)?.windows(7).position(|word| word == b"fragile").expect("it is stored") as u64;
    let segment = std::fs::File::options().write(true).open(path)?;
    segment.write_all_at(b"F", place)?;

    let _running = stage.serve(&source(&pipe)).await?;
    let warned = async || Ok(std::fs::read_to_string(log.path())?.contains("failed CRC32C").then_some(()));
    until("a warning", warned).await?;
    segment.write_all_at(b"f", place)?;

    let receipts = stage.wait_for_receipts(3).await?;
    assert_eq!(receipts.into_iter().flat_map(|it| it.body).collect::<Vec<_>>(), b"1fragile3");
    Ok(())
}
