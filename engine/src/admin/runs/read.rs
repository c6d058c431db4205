use uuid::Uuid;

use crate::admin::{Admin, ItemStatus, Page, Paging, Run, RunAction, RunItem, RunState};
use crate::{Error, Id, Result, RunId, Tx};

impl Admin {
    /// One run, if the principal may see all of its tenants.
    pub async fn run(&self, run: RunId) -> Result<Run> {
        self.load_runs(Some(run), None, 1).await?.pop().ok_or(Error::NotFound)
    }

    /// The runs that were started, newest first.
    pub async fn runs(&self, paging: Paging) -> Result<Page<Run>> {
        let runs = self.load_runs(None, paging.cursor, paging.fetch()?).await?;
        Ok(paging.page(runs, |run| Uuid::from(run.id).into()))
    }

    async fn load_runs(&self, only: Option<RunId>, before: Option<Id>, count: i32) -> Result<Vec<Run>> {
        let runs = load(&mut self.read().await?, only, before, count).await?;
        self.note_errors_in(&runs).await?;
        Ok(runs)
    }

    /// A run's messages, or those behind one of its totals. Any that retention has dropped are left out.
    pub async fn run_items(&self, run: RunId, status: Option<ItemStatus>, paging: Paging) -> Result<Page<RunItem>> {
        let mut tx = self.read().await?;
        sqlx::query("select from postroom.run where id = $1")
            .bind(run)
            .fetch_optional(&mut *tx)
            .await?
            .ok_or(Error::NotFound)?;
        let rows: Vec<(Id, ItemStatus, Option<Id>)> = sqlx::query_as(
            "select i.id, postroom.total_of(i.status), i.result
             from postroom.run_item i
             where i.run = $1 and ($2 is null or postroom.total_of(i.status) = $2) and ($3 is null or i.id < $3)
               and exists (select from postroom.envelope e where e.id = i.id)
             order by i.id desc
             limit $4",
        )
        .bind(run)
        .bind(status)
        .bind(paging.cursor)
        .bind(paging.fetch()?)
        .fetch_all(&mut *tx)
        .await?;

        let messages = self.summaries(tx, &rows.iter().map(|row| row.0).collect::<Vec<_>>()).await?;
        let items =
            rows.into_iter().zip(messages).map(|((_, status, result), message)| RunItem { status, result, message });
        Ok(paging.page(items.collect(), |item| item.message.id))
    }
}

async fn load(tx: &mut Tx, only: Option<RunId>, before: Option<Id>, count: i32) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = sqlx::query_as(
        "select r.id, r.action, r.kind, r.state, r.actor, r.reason, r.target, r.tenants, r.queues, r.frozen,
                r.wave, r.created_at, r.changed_at,
                case when r.cause is not null then coalesce(
                    (select postroom.shown_cause(f.tenant, f.cause, f.public_cause) from postroom.first_failure(r.id) f),
                    r.cause
                ) end as cause,
                r.stop_reason || coalesce(', most often with: ' || (select postroom.last_cause(r.stop_example)), '')
                    as stop_reason,
                array(
                    select distinct p.tenant from postroom.run_part p
                    where p.run = r.id and p.failure is not null and p.waiting > 0
                ) as set_aside,
                array(
                    select distinct coalesce(r.target, needed) from unnest(r.queues) needed
                    where r.action <> 'discard' and r.state not in ('finished', 'cancelled') and not exists (
                        select from postroom.live_worker w where (w.kind, w.queue) = (r.kind, coalesce(r.target, needed))
                    )
                ) as unserved,
                totals.live, totals.completed, totals.retrying, totals.dead_again, totals.changed, totals.not_started
         from postroom.run r
         cross join lateral (
             select count(*) filter (where live) as live,
                    count(*) filter (where total = 'completed') as completed,
                    count(*) filter (where total = 'retrying') as retrying,
                    count(*) filter (where total = 'dead_again') as dead_again,
                    count(*) filter (where total = 'changed') as changed,
                    count(*) filter (where total = 'not_started') as not_started
             from (select i.live, postroom.total_of(i.status) as total from postroom.run_item i where i.run = r.id) items
         ) totals
         where r.id = any (array(
             select id from postroom.run
             where (id = $1 or ($1 is null and reason is not null)) and ($2 is null or id < $2)
             order by id desc
             limit $3
         ))
         order by r.id desc",
    )
    .bind(only)
    .bind(before)
    .bind(count)
    .fetch_all(&mut **tx)
    .await?;

    let unfinished = |run: &&mut Run| !matches!(run.state, RunState::Finished | RunState::Cancelled);
    for run in runs.iter_mut().filter(unfinished).filter(|run| run.action != RunAction::Discard) {
        run.blocked_by = sqlx::query_as(
            "select tenant, kind, queue, actor, reason, since, until from postroom.active_pause p
             where exists (
                 select from postroom.run_part part
                 where part.run = $1 and part.tenant = coalesce(p.tenant, part.tenant)
                   and (p.queue is null or (p.kind, p.queue) = ($2, coalesce($3, part.queue)))
                   and (part.waiting > 0 or (part.tenant, part.queue) in (
                       select i.tenant, i.queue from postroom.run_item i
                       where i.run = $1 and i.status in ('released', 'started', 'retrying')
                   ))
             )
             order by since",
        )
        .bind(run.id)
        .bind(run.kind)
        .bind(&run.to)
        .fetch_all(&mut **tx)
        .await?;
    }
    Ok(runs)
}
