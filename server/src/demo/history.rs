use std::time::Duration;

use sqlx::PgPool;

/// Spreads what has been counted so far over the past week, thinning out with age, as for shops that
/// are growing. The sums stay as they are, and the messages keep their true times.
pub async fn backdate(pool: &PgPool) -> sqlx::Result<()> {
    let mut tx = pool.begin().await?;
    sqlx::query("select set_config('role', role_prefix || '_owner', true) from postroom.installed()")
        .execute(&mut *tx)
        .await?;
    // Upkeep folds new counts into the history.
    while sqlx::query_scalar("select exists (select from postroom.delta)").fetch_one(&mut *tx).await? {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    sqlx::raw_sql(
        "create temporary table counted on commit drop as
             select tenant, kind, queue, sum(accepted) as accepted, sum(completed) as completed, sum(failed) as failed
             from postroom.history
             group by tenant, kind, queue;

         delete from postroom.history;

         insert into postroom.history (tenant, minute, kind, queue, accepted, completed, failed)
         select tenant, minute, kind, queue,
                count(*) filter (where n <= accepted),
                count(*) filter (where n <= completed),
                count(*) filter (where n <= failed)
         from (
             select *, date_trunc('minute', now() - interval '1 hour' * (power(169, random()) - 1)) as minute
             from counted, generate_series(1, greatest(accepted, completed, failed)) n
         ) each_message
         group by tenant, minute, kind, queue",
    )
    .execute(&mut *tx)
    .await?;
    tx.commit().await
}
