//! Moves the counts behind the charts into the past. Their sums stay as they are, and the messages
//! keep their true times. The charts' waiting and handling times are made up, since the messages came all at once.

use chrono::{DateTime, Utc};
use sqlx::{Executor, PgPool};

/// Spreads what was counted since a time over the last `minutes`. The traffic thins out with age, as
/// for shops that are growing: `half_after` minutes ago it was half of what it is now.
pub async fn backdate(pool: &PgPool, since: DateTime<Utc>, minutes: f64, half_after: f64) -> sqlx::Result<()> {
    let mut tx = pool.begin().await?;
    sqlx::query("select set_config('role', role_prefix || '_owner', true) from postroom.installed()")
        .execute(&mut *tx)
        .await?;
    sqlx::query("select pg_advisory_xact_lock(hashtextextended('postroom.fold_counts', 0))").execute(&mut *tx).await?;
    sqlx::query("select postroom.fold_counts()").execute(&mut *tx).await?;

    let counted: Option<String> = sqlx::query_scalar(
        "with counted as (delete from postroom.history where minute >= date_trunc('minute', $1) returning *)
         select json_agg(counted)::text from counted",
    )
    .bind(since)
    .fetch_one(&mut *tx)
    .await?;
    // Each time is log-normal about its queue's own median, with a few that are far slower.
    sqlx::query(
        "insert into postroom.history as h (tenant, minute, kind, queue, accepted, completed, failed, waiting, handling)
         select tenant, new_minute, kind, queue,
                count(*) filter (where n <= accepted),
                count(*) filter (where n <= completed),
                count(*) filter (where n <= failed),
                array_agg(postroom.tally((0.008 * spread[1])::real)) filter (where n <= completed),
                array_agg(postroom.tally((median * spread[2])::real)) filter (where n <= completed)
         from (
             select *, date_trunc('minute', now() - interval '1 minute' * $3 * (power(1 + $2 / $3, random()) - 1))
                           as new_minute,
                    case queue when 'payments' then 0.006 when 'orders' then 0.011 when 'warehouse' then 0.04 else 0.02 end
                        as median,
                    array(
                        select exp(1.2 * (random() + random() + random() - 1.5)) * case when random() < 0.03 then 12 else 1 end
                        from generate_series(n, n + 1)
                    ) as spread
             from json_populate_recordset(null::postroom.history, $1::json),
                  generate_series(1, greatest(accepted, completed, failed)) n
         ) each_message
         group by tenant, new_minute, kind, queue
         on conflict (tenant, minute, kind, queue) do update
         set accepted = h.accepted + excluded.accepted,
             completed = h.completed + excluded.completed,
             failed = h.failed + excluded.failed,
             waiting = h.waiting || excluded.waiting,
             handling = h.handling || excluded.handling",
    )
    .bind(counted)
    .bind(minutes)
    .bind(half_after)
    .execute(&mut *tx)
    .await?;

    let rebuild = "delete from postroom.overall_history;
                   select postroom.add_overall(minute, kind, queue, accepted, completed, failed, waiting, handling)
                   from postroom.history";
    tx.execute(rebuild).await?;
    tx.commit().await
}
