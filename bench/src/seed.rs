//! Large amounts of data, written straight into the tables in the shape that the engine leaves them.

use anyhow::Result;

use crate::stage::Database;

const ENVELOPE: &str = "insert into postroom.envelope
    (id, created_at, schema_version, size, tenant, kind, queue, source, message_id, event_type, content_type, body)";

/// Messages of 1 KiB that are all due, in one tenant.
pub async fn backlog(db: &Database, count: usize) -> Result<()> {
    db.sql(format!(
        r#"with e as (
               {ENVELOPE}
               select postroom.new_id(at), at, 1, 1024, 'noisy', 'receipt', 'orders', 'seed', n, 'placed', 'application/json',
                      format('{{"n":%s,"made_at":0,"note":"%s"}}', n, repeat(md5(n::text), 31))::bytea
               from (select n, now() - ({count} - n) * interval '1 microsecond' from generate_series(1, {count}) n) s (n, at)
               returning id, created_at, tenant
           )
           insert into postroom.work (id, version, changed_at, due_at, size, tenant, kind, queue, state)
           select id, 1, created_at, created_at, 1024, tenant, 'receipt', 'orders', 'PENDING' from e;
           select postroom.recount('noisy', 'receipt', 'orders', null, 'PENDING', {count})"#
    ))
    .await?;
    db.sql("vacuum analyze").await
}

/// A week of ended receipts in 1,000 tenants, with small bodies. One in 200 is DEAD, of five causes, and
/// one in 100 has an audit row.
pub async fn history(db: &Database, count: usize) -> Result<()> {
    let half = |which: usize| {
        db.sql(format!(
            "with e as (
                 {ENVELOPE}
                 select postroom.new_id(at), at, 1, 2, 'tenant-' || n % 1000, 'receipt', 'orders', 'seed', md5(n::text), 'placed',
                        'application/json', '{{}}'
                 from (
                     select n, now() - ({count} - n) * (interval '7 days' / {count})
                     from generate_series({which} * {count} / 2 + 1, ({which} + 1) * {count} / 2) n
                 ) s (n, at)
                 returning id, created_at, tenant, abs(hashtext(message_id)::bigint) as luck
             ), attempts as (
                 insert into postroom.attempt (id, version, ended_at, number, crashed, tenant, cause, error)
                 select id, 2, created_at, 1, false, tenant, 'cause ' || luck / 200 % 5, 'an error' from e where luck % 200 = 0
             ), actions as (
                 insert into postroom.audit (id, at, tenant, action, subject, kind, queue)
                 select id, created_at, tenant, 'view_payload', id, 'receipt', 'orders' from e where luck % 100 = 1
             )
             insert into postroom.outcome (id, version, ended_at, attempts, tenant, kind, queue, state, cause, failing_since)
             select id, 3, created_at, 1, tenant, 'receipt', 'orders', case luck % 200 when 0 then 'DEAD' else 'COMPLETED' end,
                    case luck % 200 when 0 then 'cause ' || luck / 200 % 5 end, case luck % 200 when 0 then created_at end
             from e"
        ))
    };
    tokio::try_join!(half(0), half(1))?;
    db.sql(
        "insert into postroom.total
         select tenant, kind, queue, 0, 0, 0, count(*) filter (where state = 'COMPLETED'), count(*) filter (where state = 'DEAD'), 0
         from postroom.outcome group by 1, 2, 3;
         insert into postroom.history
         select tenant, date_trunc('minute', ended_at), kind, queue, count(*), count(*) filter (where state = 'COMPLETED'),
                count(*) filter (where state = 'DEAD')
         from postroom.outcome where ended_at > now() - interval '1 day' group by 1, 2, 3, 4;
         select postroom.count_failures(array(select id from postroom.outcome where state = 'DEAD'), 1), postroom.fold_counts()",
    )
    .await?;
    db.sql("vacuum analyze").await
}
