//! graphile_worker, whose completion does not commit with the handler's write.

use std::time::Duration;

use anyhow::Result;
use graphile_worker::{
    IntoTaskHandlerResult, JobSpec, LocalQueueConfig, TaskHandler, Worker, WorkerContext, WorkerOptions,
};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

use super::{EFFECT, Order, call_from_many};
use crate::stage::{Database, Stage};

impl TaskHandler for Order {
    const IDENTIFIER: &'static str = "order";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        sqlx::query(EFFECT).bind(self.n).execute(context.pg_pool()).await.map(drop).map_err(|error| error.to_string())
    }
}

/// An order whose handler prints how long it waited.
#[derive(Serialize, Deserialize)]
pub struct Timed(pub Order);

impl TaskHandler for Timed {
    const IDENTIFIER: &'static str = "timed";

    async fn run(self, _: WorkerContext) -> impl IntoTaskHandlerResult {
        println!("{}", self.0.age_in_ms());
    }
}

/// With a local queue and batched completions, without which it drains a backlog far more slowly.
pub async fn worker(pool: &PgPool, concurrency: usize) -> Result<Worker> {
    let options =
        WorkerOptions::default().pg_pool(pool.clone()).concurrency(concurrency).listen_os_shutdown_signals(false);
    let tuned = options
        .local_queue(LocalQueueConfig::default().with_size(1000))
        .complete_job_batch_delay(Duration::from_millis(10));
    Ok(tuned.define_job::<Order>().define_job::<Timed>().init().await?)
}

pub async fn handle(stage: &Stage, db: &Database) -> Result<f64> {
    let worker = worker(&db.pool, stage.options.concurrency).await?;
    let spec = JobSpec::default();
    let jobs: Vec<_> = (0..stage.options.messages).map(|n| (Order::new(n), &spec)).collect();
    for chunk in jobs.chunks(1000) {
        worker.create_utils().add_jobs(chunk).await?;
    }
    db.sql("vacuum analyze").await?;

    let measure = async {
        let rate = db.rate_of_effects(jobs.len()).await;
        worker.request_shutdown();
        rate
    };
    let (ran, rate) = tokio::join!(worker.run(), measure);
    ran?;
    rate
}

pub async fn enqueue(stage: &Stage, db: &Database) -> Result<f64> {
    let utils = worker(&db.pool, 1).await?.create_utils();
    call_from_many(64, stage.options.messages / 4, move |n| {
        let utils = utils.clone();
        async move { Ok(utils.add_job(Order::new(n), JobSpec::default()).await.map(drop)?) }
    })
    .await
}
