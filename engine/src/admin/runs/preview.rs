use serde_json::{Value, json};
use uuid::Uuid;

use crate::admin::messages::filter::check_period;
use crate::admin::{Admin, Filter, Role, Run, RunAction, RunRequest};
use crate::db::literal;
use crate::names::check_optional;
use crate::{DbRole, Error, Id, Result, RunId, State, Tenant};

impl Admin {
    /// Freezes the matching (id, version) pairs into a draft. Whatever fails later is not part of it.
    pub async fn preview_run(&self, request: &RunRequest) -> Result<Run> {
        let wanted = checked(request)?;
        if request.to.is_some() {
            self.require_everywhere(Role::Operator)?;
        }
        let (ids, versions): (Option<Vec<_>>, Option<Vec<_>>) =
            request.ids.as_ref().map(|chosen| chosen.iter().copied().unzip()).unzip();
        let tenants = self.tenants_to_freeze(request, &wanted, ids.as_deref()).await?;

        let run = RunId::from(Uuid::now_v7());
        let mut tx = self.write_as(DbRole::Console).await?;
        for tenant in tenants {
            tx.run(format!("set local postroom.tenant = {}", literal(tenant.as_str()))).await?;
            let query = sqlx::query("select postroom.freeze($1, $2, $3, $4, $5, $6)").bind(run).bind(request.action);
            query.bind(&wanted).bind(&ids).bind(&versions).bind(&request.to).execute(&mut *tx).await?;
        }
        tx.run(format!("set local role {}", DbRole::Worker.name(self.postroom().role_prefix()))).await?;
        let query = sqlx::query("select postroom.draft_run($1, $2, $3, $4, $5)").bind(run).bind(request.action);
        query.bind(request.filter.kind).bind(&request.filter.cause).bind(&request.to).execute(&mut *tx).await?;
        tx.commit().await?;
        self.run(run).await
    }

    /// What a run can do to the messages in this state.
    pub async fn bulk_actions(&self, state: State) -> Result<Vec<RunAction>> {
        let query =
            sqlx::query_scalar("select action from postroom.allowed_actions() where state = $1 and action = any ($2)");
        Ok(query.bind(state).bind(["requeue", "replay", "discard"]).fetch_all(&mut *self.read().await?).await?)
    }

    async fn tenants_to_freeze(&self, request: &RunRequest, wanted: &Value, ids: Option<&[Id]>) -> Result<Vec<Tenant>> {
        if let Some(tenant) = &request.tenant {
            self.for_tenant(tenant)?.require(Role::Operator)?;
            return Ok(vec![tenant.clone()]);
        }
        let mut tx = self.read_tenants(self.principal().tenants_with(Role::Operator)).await?;
        let query = sqlx::query_scalar(
            "select tenant from postroom.envelope where id = any ($1)
             union
             select r.tenant from postroom.run_filter($2, $3) wanted, postroom.ranges(wanted) r where $1 is null",
        );
        Ok(query.bind(ids).bind(request.action).bind(wanted).fetch_all(&mut *tx).await?)
    }
}

/// The request's filter for the SQL functions. One that is set but would be ignored is an error, so that a slip never
/// widens a run.
fn checked(request: &RunRequest) -> Result<Value> {
    check_optional("to", request.to.as_deref())?;
    check_period(request.since, request.until)?;
    if request.to.is_some() && request.action != RunAction::Replay {
        return Err(Error::invalid("to", "applies only to a replay"));
    }
    let mut wanted = request.filter.checked()?;
    for (name, time) in [("changed_since", request.since), ("changed_until", request.until)] {
        if time.is_some() {
            wanted[name] = json!(time);
        }
    }
    let filtered = request.filter != Filter::new(request.filter.kind) || request.since.or(request.until).is_some();
    match &request.ids {
        Some(ids) if !(1..=10_000).contains(&ids.len()) => Err(Error::invalid("ids", "must name 1 to 10000 messages")),
        Some(_) if filtered => Err(Error::invalid("ids", "cannot be combined with a filter")),
        _ => Ok(wanted),
    }
}
