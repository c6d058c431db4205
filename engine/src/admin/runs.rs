//! Freezing, steering and reading recovery runs. Workers advance them.

use uuid::Uuid;

use super::{Admin, ItemStatus, Page, Paging, Role, Run, RunAction, RunItem, RunRequest, RunState, summary};
use crate::db::literal;
use crate::names::{check_optional, check_text, check_time};
use crate::{DbRole, Error, Id, Result, RunId, Tenant, Tx};

impl Admin {
    /// Freezes the matching (id, version) pairs into a draft. Whatever dies later is not part of it.
    pub async fn preview_run(&self, request: &RunRequest) -> Result<Run> {
        check(request)?;
        if request.to.is_some() {
            self.require_everywhere(Role::Operator)?;
        }
        let (ids, versions): (Option<Vec<_>>, Option<Vec<_>>) =
            request.ids.as_ref().map(|chosen| chosen.iter().copied().unzip()).unzip();
        let tenants = self.tenants_to_freeze(request, ids.as_deref()).await?;

        let run = RunId::from(Uuid::now_v7());
        let mut tx = self.write_as(DbRole::Console).await?;
        for tenant in tenants {
            tx.run(format!("set local postroom.tenant = {}", literal(tenant.as_str()))).await?;
            let query = sqlx::query("select postroom.freeze($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)");
            let query =
                query.bind(run).bind(request.action).bind(request.kind).bind(&request.queue).bind(&request.cause);
            query
                .bind(request.since)
                .bind(request.until)
                .bind(&ids)
                .bind(&versions)
                .bind(&request.to)
                .execute(&mut *tx)
                .await?;
        }
        tx.run(format!("set local role {}", DbRole::Worker.name(self.postroom().role_prefix()))).await?;
        let query = sqlx::query("select postroom.draft_run($1, $2, $3, $4, $5)").bind(run).bind(request.action);
        query.bind(request.kind).bind(&request.cause).bind(&request.to).execute(&mut *tx).await?;
        tx.commit().await?;
        self.run(run).await
    }

    async fn tenants_to_freeze(&self, request: &RunRequest, ids: Option<&[Id]>) -> Result<Vec<Tenant>> {
        if let Some(tenant) = &request.tenant {
            self.for_tenant(tenant)?.require(Role::Operator)?;
            return Ok(vec![tenant.clone()]);
        }
        let mut tx = self.read_tenants(self.principal().tenants_with(Role::Operator)).await?;
        let query = sqlx::query_scalar(
            "select tenant from postroom.envelope where id = any ($1)
             union
             select tenant from postroom.counts
             where $1 is null and kind = $2 and queue = coalesce($3, queue)
               and case $4 when 'replay' then completed else dead end > 0",
        );
        Ok(query.bind(ids).bind(request.kind).bind(&request.queue).bind(request.action).fetch_all(&mut *tx).await?)
    }

    /// Confirms a draft. It answers at once, and workers take it from there.
    pub async fn start_run(&self, run: RunId, reason: &str) -> Result<Run> {
        check_text("reason", reason)?;
        self.steer(run, "start", Some(reason)).await
    }

    /// Starts no more of a run's messages until it is resumed.
    pub async fn pause_run(&self, run: RunId) -> Result<Run> {
        self.steer(run, "pause", None).await
    }

    /// Goes on with a paused or stopped run, in the principal's name.
    pub async fn resume_run(&self, run: RunId) -> Result<Run> {
        self.steer(run, "resume", None).await
    }

    /// Ends a run. What it has started goes on, and the rest stays as it was.
    pub async fn cancel_run(&self, run: RunId) -> Result<Run> {
        self.steer(run, "cancel", None).await
    }

    async fn steer(&self, id: RunId, verb: &str, reason: Option<&str>) -> Result<Run> {
        let run = self.run(id).await?;
        run.tenants.iter().try_for_each(|tenant| self.for_tenant(tenant)?.require(Role::Operator))?;
        if run.to.is_some() {
            self.require_everywhere(Role::Operator)?;
        }
        let mut tx = self.write_as(DbRole::Worker).await?;
        let query = sqlx::query("select postroom.steer_run($1, $2, $3, $4)");
        query.bind(id).bind(verb).bind(self.principal().credential).bind(reason).execute(&mut *tx).await?;
        tx.commit().await?;
        self.run(id).await
    }

    /// One run, if the principal may see all of its tenants.
    pub async fn run(&self, run: RunId) -> Result<Run> {
        load(&mut self.read().await?, Some(run), None, 1).await?.pop().ok_or(Error::NotFound)
    }

    /// The runs that were started, newest first.
    pub async fn runs(&self, paging: Paging) -> Result<Page<Run>> {
        let runs = load(&mut self.read().await?, None, paging.cursor, paging.fetch()?).await?;
        Ok(paging.page(runs, |run| Uuid::from(run.id).into()))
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

        let messages = summary::load(&mut tx, &rows.iter().map(|row| row.0).collect::<Vec<_>>()).await?;
        let items =
            rows.into_iter().zip(messages).map(|((_, status, result), message)| RunItem { status, result, message });
        Ok(paging.page(items.collect(), |item| item.message.id))
    }
}

/// A filter that is set but would be ignored is an error, so that a slip never widens a run.
fn check(request: &RunRequest) -> Result<()> {
    for (field, text) in [("queue", &request.queue), ("cause", &request.cause), ("to", &request.to)] {
        check_optional(field, text.as_deref())?;
    }
    check_time("since", request.since)?;
    check_time("until", request.until)?;
    if request.to.is_some() && request.action != RunAction::Replay {
        return Err(Error::invalid("to", "applies only to a replay"));
    }
    let filtered = request.queue.is_some() || request.cause.is_some() || request.since.or(request.until).is_some();
    match &request.ids {
        Some(ids) if !(1..=10_000).contains(&ids.len()) => Err(Error::invalid("ids", "must name 1 to 10000 messages")),
        Some(_) if filtered => Err(Error::invalid("ids", "cannot be combined with queue, cause, since or until")),
        _ => Ok(()),
    }
}

async fn load(tx: &mut Tx, only: Option<RunId>, before: Option<Id>, count: i32) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = sqlx::query_as(
        "select r.*, totals.*
         from (
             select * from postroom.run
             where (id = $1 or ($1 is null and reason is not null)) and ($2 is null or id < $2)
             order by id desc
             limit $3
         ) r
         cross join lateral (
             select count(*) filter (where total = 'completed') as completed,
                    count(*) filter (where total = 'retrying') as retrying,
                    count(*) filter (where total = 'dead_again') as dead_again,
                    count(*) filter (where total = 'changed') as changed,
                    count(*) filter (where total = 'not_started') as not_started
             from (select postroom.total_of(i.status) as total from postroom.run_item i where i.run = r.id) items
         ) totals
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
            "select * from postroom.active_pause p
             where (p.tenant is null or p.tenant = any ($1)) and (p.queue is null or (p.kind = $2 and p.queue = any ($3)))
             order by since",
        )
        .bind(&run.tenants)
        .bind(run.kind)
        .bind(run.to.as_ref().map_or(&run.queues[..], std::slice::from_ref))
        .fetch_all(&mut **tx)
        .await?;
    }
    Ok(runs)
}
