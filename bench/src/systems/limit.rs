//! No queue at all: BEGIN, the insert, COMMIT.

use anyhow::Result;
use sqlx::Connection;
use tokio::task::JoinSet;

use super::EFFECT;
use crate::stage::{Database, Stage};

pub async fn handle(stage: &Stage, db: &Database) -> Result<f64> {
    let (count, concurrency, mut tasks) = (stage.options.messages, stage.options.concurrency, JoinSet::new());
    for first in 0..concurrency {
        let mut connection = db.pool.acquire().await?;
        tasks.spawn(async move {
            for n in (first..count).step_by(concurrency) {
                let mut tx = connection.begin().await?;
                sqlx::query(EFFECT).bind(n as i64).execute(&mut *tx).await?;
                tx.commit().await?;
            }
            anyhow::Ok(())
        });
    }
    db.rate_of_effects(count).await
}
