//! From the call that stores a message to the start of its handler, in another process.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use graphile_worker::JobSpec;
use postroom::{Consumer, Message, Postroom, Tx};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::report::{Report, percentile};
use crate::stage::Stage;
use crate::systems::graphile::{self, Timed};
use crate::systems::{Order, postroom::receipt};

const SAMPLES: usize = 300;
const WARM_UP: usize = 50;

pub async fn idle(stage: &Stage, report: &mut Report) -> Result<()> {
    let mut percentiles = Vec::new();
    for system in ["Postroom", "graphile_worker"] {
        let db = stage.database().await?;
        let (postroom, graphile) = (db.postroom().await?, graphile::worker(&db.pool, 1).await?.create_utils());
        let mut worker = Command::new(std::env::current_exe()?);
        let mut worker =
            worker.args(["--latency-worker", system, &db.url]).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut lines = BufReader::new(worker.stdout.take().expect("it was piped")).lines();

        let mut waits = sample(async |n| {
            match system {
                "Postroom" => drop(postroom.accept(receipt("quiet", n)?).await?),
                _ => drop(graphile.add_job(Timed(Order::new(n)), JobSpec::default()).await?),
            }
            Ok(lines.next_line().await?.context("the worker ended")?.parse()?)
        })
        .await?;
        percentiles.push(
            [50, 99].map(|p| {
                report.figure(&format!("Idle latency, p{p}: {system}"), "ms", vec![percentile(&mut waits, p)])
            }),
        );
        worker.kill().await?;
        db.remove().await?;
    }
    report.ratio("Idle latency, p50 / graphile_worker (lower is better)", percentiles[0][0], percentiles[1][0]);
    report.ratio("Idle latency, p99 / graphile_worker (lower is better)", percentiles[0][1], percentiles[1][1]);
    Ok(())
}

/// Sends one message at a time, with a pause after each. The first ones only warm the connections up.
pub async fn sample<T>(mut wait_of: impl AsyncFnMut(usize) -> Result<T>) -> Result<Vec<T>> {
    let mut waits = Vec::new();
    for n in 0..WARM_UP + SAMPLES {
        waits.push(wait_of(n).await?);
        tokio::time::sleep(Duration::from_millis(15 + n as u64 % 10)).await;
    }
    Ok(waits.split_off(WARM_UP))
}

pub async fn be_worker(system: &str, url: &str) -> Result<()> {
    let postroom = Postroom::connect(url).await?;
    if system != "Postroom" {
        return Ok(graphile::worker(postroom.pool(), 8).await?.run().await?);
    }
    let print = async |_: &mut Tx, order: Message<Order>| {
        println!("{}", order.payload.age_in_ms());
        Ok(())
    };
    Ok(postroom
        .worker()
        .consumer(Consumer::new("orders").on("placed", print))
        .run(std::future::pending::<()>())
        .await?)
}
