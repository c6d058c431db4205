//! A quiet tenant's latency: alone, beside tenants that block, and beside a million messages that are due.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use postroom::{Consumer, Message, NewReceipt, Payload, Policy, Postroom, Tx};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::latency;
use crate::report::{Report, percentile};
use crate::seed;
use crate::stage::{Database, Stage};
use crate::systems::postroom::receipt;
use crate::systems::{EFFECT, Order};

const SLOW: [&str; 3] = ["slow-1", "slow-2", "slow-3"];
const LOCKING: [&str; 2] = ["locking-1", "locking-2"];

#[derive(Clone, Copy)]
enum Company {
    Nobody,
    Blocking,
    Flood,
}

pub async fn quiet_tenant(stage: &Stage, report: &mut Report) -> Result<()> {
    let mut idle = None;
    for (company, when) in
        [(Company::Nobody, "idle"), (Company::Blocking, "beside blocking"), (Company::Flood, "beside a flood")]
    {
        let db = stage.database().await?;
        let waits = measure(stage, &db, company).await?;
        db.remove().await?;

        let mut p99 = Vec::new();
        for (what, mut waits) in ["accept", "handler's start"].into_iter().zip(waits) {
            report.figure(&format!("A quiet tenant's {what}, p50, {when}"), "ms", vec![percentile(&mut waits, 50)]);
            let name = format!("A quiet tenant's {what}, p99, {when}");
            p99.push((report.figure(&name, "ms", vec![percentile(&mut waits, 99)]), name));
        }
        match &idle {
            None => idle = Some(p99),
            Some(idle) => {
                for ((now, name), (idle, _)) in p99.iter().zip(idle) {
                    report.ratio(&format!("{name} / idle"), *now, *idle);
                }
            }
        }
    }
    Ok(())
}

/// In milliseconds from each call to accept: until it returned, and until the handler started.
async fn measure(stage: &Stage, db: &Database, company: Company) -> Result<[Vec<f64>; 2]> {
    let postroom = db.postroom().await?;
    let (started, mut starts) = mpsc::unbounded_channel();
    let handler = async move |tx: &mut Tx, order: Message<Order>| {
        match order.tenant.as_str() {
            "quiet" => started.send(order.payload.age_in_ms())?,
            slow if SLOW.contains(&slow) => sleep(Duration::from_secs(5)).await,
            _ => sqlx::query(EFFECT).bind(order.payload.n).execute(&mut **tx).await.map(drop)?,
        }
        Ok(())
    };
    let policy = Policy { concurrency: stage.options.concurrency, ..Policy::default() };
    let worker = postroom.worker().consumer(Consumer::new("orders").on("placed", handler).policy(policy));

    let mut neighbours = JoinSet::new();
    match company {
        Company::Nobody => {}
        Company::Blocking => block(db, &postroom, &mut neighbours).await?,
        Company::Flood => seed::backlog(db, 1_000_000 / stage.options.shrink).await?,
    }
    db.checkpoint().await?;
    let worker = worker.drain_limit(Duration::ZERO).start().await?;
    let mut all = (Vec::new(), Vec::new());
    for round in 0..stage.options.rounds {
        let waits = latency::sample(async |n| {
            let called = Instant::now();
            postroom.accept(receipt("quiet", round * 1000 + n)?).await?;
            Ok((called.elapsed().as_secs_f64() * 1000.0, starts.recv().await.context("the worker ended")?))
        });
        all.extend(waits.await?);
    }
    neighbours.shutdown().await;
    worker.shutdown().await;
    Ok(all.into())
}

/// Three tenants have a backlog for handlers that take 5 s. Two hold a key in an open transaction, and post under
/// it five times a second.
async fn block(db: &Database, postroom: &Postroom, neighbours: &mut JoinSet<Result<()>>) -> Result<()> {
    for tenant in SLOW {
        postroom.accept_batch((0..500).map(|n| receipt(tenant, n)).collect::<Result<_>>()?).await?;
    }
    let application = sqlx::PgPool::connect(&db.url).await?;
    for tenant in LOCKING {
        let keyed = move |n: usize| {
            let receipt = NewReceipt::builder().tenant(tenant).source("shop").consumer("orders").ordering_key("key");
            receipt.message_id(n.to_string()).event_type("placed").payload(Payload::json(&Order::new(n))?).build()
        };
        let (mut open, postroom) = (application.begin().await?, postroom.clone());
        postroom::accept(&mut open, keyed(0)?).await?;
        neighbours.spawn(async move {
            let (_open, mut posts) = (open, JoinSet::new());
            for n in 1.. {
                let (postroom, receipt) = (postroom.clone(), keyed(n)?);
                posts.spawn(async move { postroom.accept(receipt).await });
                sleep(Duration::from_millis(200)).await;
            }
            Ok(())
        });
    }
    Ok(())
}
