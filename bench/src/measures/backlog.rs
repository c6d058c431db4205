//! One tenant has a million messages due.

use anyhow::{Context, Result};
use postroom::{Consumer, Message, Policy, Tx};
use tokio::sync::mpsc;

use super::latency;
use crate::binary::Server;
use crate::report::{Report, percentile};
use crate::seed;
use crate::stage::Stage;
use crate::systems::postroom::{FUNCTION, receipt};
use crate::systems::{EFFECT, Order};

pub async fn noisy_tenant(stage: &Stage, report: &mut Report) -> Result<()> {
    let (db, count) = (stage.database().await?, 1_000_000 / stage.options.shrink);
    let postroom = db.postroom().await?;
    let (started, mut starts) = mpsc::unbounded_channel();
    let handler = async move |tx: &mut Tx, order: Message<Order>| {
        if order.tenant.as_str() == "quiet" {
            started.send(order.payload.age_in_ms())?;
        } else {
            sqlx::query(EFFECT).bind(order.payload.n).execute(&mut **tx).await?;
        }
        Ok(())
    };
    let consumer = Consumer::new("orders")
        .on("placed", handler)
        .policy(Policy { concurrency: stage.options.concurrency, ..Policy::default() });

    let mut p99 = Vec::new();
    for (round, when) in ["idle", "beside the backlog"].into_iter().enumerate() {
        if round == 1 {
            seed::backlog(&db, count).await?;
        }
        let worker = postroom.worker().consumer(consumer.clone()).start().await?;
        let mut waits = latency::sample(async |n| {
            postroom.accept(receipt("quiet", round * 1000 + n)?).await?;
            starts.recv().await.context("the worker ended")
        })
        .await?;
        worker.shutdown().await;
        p99.push(report.figure(&format!("A quiet tenant's p99, {when}"), "ms", vec![percentile(&mut waits, 99)]));
    }
    report.ratio("A quiet tenant's p99 beside the backlog / idle (lower is better)", p99[1], p99[0]);

    db.sql(FUNCTION).await?;
    let config =
        format!("[[consumer]]\nname = 'orders'\nfunction = 'record'\nconcurrency = {}", stage.options.concurrency);
    let server = Server::start(stage, &db, &config).await?;
    let rate = db.rate_of_effects(count).await?;
    report.figure("Handled by the server's function consumer, over that backlog", "/s", vec![rate]);
    report.figure("The server's peak memory meanwhile", "MB", vec![server.peak_memory()? as f64 / 1e6]);
    drop(server);
    db.remove().await
}
