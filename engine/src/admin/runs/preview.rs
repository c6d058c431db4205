use uuid::Uuid;

use crate::admin::{Admin, Role, Run, RunAction, RunRequest};
use crate::db::literal;
use crate::names::{check_optional, check_time};
use crate::{DbRole, Error, Id, Result, RunId, State, Tenant};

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

    /// The actions of which a run without `ids` takes the messages in this state.
    pub async fn bulk_actions(&self, state: State) -> Result<Vec<RunAction>> {
        let query = sqlx::query_scalar("select action from postroom.allowed_actions() where state = $1 and in_bulk");
        Ok(query.bind(state).fetch_all(&mut *self.read().await?).await?)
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
             select c.tenant from postroom.counts c, postroom.allowed_actions() a
             where $1 is null and c.kind = $2 and c.queue = coalesce($3, c.queue)
               and a.action = $4 and a.in_bulk and (to_jsonb(c) -> lower(a.state))::bigint > 0",
        );
        Ok(query.bind(ids).bind(request.kind).bind(&request.queue).bind(request.action).fetch_all(&mut *tx).await?)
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
