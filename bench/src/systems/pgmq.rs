//! pgmq has no worker, so this is the quickest loop around it that keeps the effect atomic: each task
//! keeps a connection, reads 32 at a time, and deletes each message in its handler's transaction.

use anyhow::Result;
use sqlx::Connection;
use sqlx::types::Json;
use tokio::task::JoinSet;

use super::{EFFECT, Order, call_from_many};
use crate::stage::{Database, Stage};

async fn install(db: &Database) -> Result<()> {
    pgmq::install::install_sql_from_embedded(&db.pool).await?;
    db.sql("select pgmq.create('orders')").await
}

pub async fn handle(stage: &Stage, db: &Database) -> Result<f64> {
    install(db).await?;
    let orders: Vec<_> = (0..stage.options.messages).map(|n| Json(Order::new(n))).collect();
    for chunk in orders.chunks(1000) {
        sqlx::query("select pgmq.send_batch('orders', $1)").bind(chunk).execute(&db.pool).await?;
    }
    db.sql("vacuum analyze").await?;

    let mut tasks = JoinSet::new();
    for _ in 0..stage.options.concurrency {
        let mut connection = db.pool.acquire().await?;
        tasks.spawn(async move {
            loop {
                let read = sqlx::query_as("select msg_id, message from pgmq.read('orders', 30, 32)");
                let batch: Vec<(i64, Json<Order>)> = read.fetch_all(&mut *connection).await?;
                if batch.is_empty() {
                    return anyhow::Ok(());
                }
                for (id, order) in batch {
                    let mut tx = connection.begin().await?;
                    sqlx::query(EFFECT).bind(order.n).execute(&mut *tx).await?;
                    sqlx::query("select pgmq.delete('orders', $1)").bind(id).execute(&mut *tx).await?;
                    tx.commit().await?;
                }
            }
        });
    }
    db.rate_of_effects(orders.len()).await
}

pub async fn enqueue(stage: &Stage, db: &Database) -> Result<f64> {
    install(db).await?;
    let pool = db.pool.clone();
    call_from_many(64, stage.options.messages, move |n| {
        let pool = pool.clone();
        async move {
            Ok(sqlx::query("select pgmq.send('orders', $1)")
                .bind(Json(Order::new(n)))
                .execute(&pool)
                .await
                .map(drop)?)
        }
    })
    .await
}
