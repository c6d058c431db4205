//! No queue at all: BEGIN, the inserts, COMMIT.

use anyhow::Result;
use sqlx::Connection;
use tokio::task::JoinSet;

use super::EFFECT;
use crate::stage::{Database, Stage};

pub async fn handle(stage: &Stage, db: &Database, per_transaction: usize) -> Result<f64> {
    let (count, concurrency) = (stage.messages_at(per_transaction), stage.options.concurrency);
    let mut tasks = JoinSet::new();
    for first in 0..concurrency {
        let mut connection = db.pool.acquire().await?;
        tasks.spawn(async move {
            let own: Vec<_> = (first..count).step_by(concurrency).collect();
            for group in own.chunks(per_transaction) {
                let mut tx = connection.begin().await?;
                for n in group {
                    sqlx::query(EFFECT).bind(*n as i64).execute(&mut *tx).await?;
                }
                tx.commit().await?;
            }
            anyhow::Ok(())
        });
    }
    db.rate_of_effects(count).await
}
