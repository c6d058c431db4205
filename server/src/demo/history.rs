//! Moves the counts behind the charts into the past. Their sums stay as they are, and the messages
//! keep their true times.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::PgPool;

/// Spreads what was counted since a time over the last `minutes`. The traffic thins out with age, as
/// for shops that are growing: `half_after` minutes ago it was half of what it is now.
pub async fn backdate(pool: &PgPool, since: DateTime<Utc>, minutes: f64, half_after: f64) -> sqlx::Result<()> {
    let mut tx = pool.begin().await?;
    sqlx::query("select set_config('role', role_prefix || '_owner', true) from postroom.installed()")
        .execute(&mut *tx)
        .await?;
    loop {
        // Does nothing while upkeep is folding.
        sqlx::query("select postroom.fold_counts()").execute(&mut *tx).await?;
        let folded = "select not exists (select from postroom.delta where at < now())";
        if sqlx::query_scalar(folded).fetch_one(&mut *tx).await? {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    let counted: Option<String> = sqlx::query_scalar(
        "with counted as (delete from postroom.history where minute >= date_trunc('minute', $1) returning *)
         select json_agg(counted)::text from counted",
    )
    .bind(since)
    .fetch_one(&mut *tx)
    .await?;
    sqlx::query(
        "insert into postroom.history as h (tenant, minute, kind, queue, accepted, completed, failed)
         select tenant, new_minute, kind, queue,
                count(*) filter (where n <= accepted),
                count(*) filter (where n <= completed),
                count(*) filter (where n <= failed)
         from (
             select *, date_trunc('minute', now() - interval '1 minute' * $3 * (power(1 + $2 / $3, random()) - 1))
                           as new_minute
             from json_populate_recordset(null::postroom.history, $1::json),
                  generate_series(1, greatest(accepted, completed, failed)) n
         ) each_message
         group by tenant, new_minute, kind, queue
         on conflict (tenant, minute, kind, queue) do update
         set accepted = h.accepted + excluded.accepted,
             completed = h.completed + excluded.completed,
             failed = h.failed + excluded.failed",
    )
    .bind(counted)
    .bind(minutes)
    .bind(half_after)
    .execute(&mut *tx)
    .await?;
    tx.commit().await
}
