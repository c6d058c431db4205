use crate::admin::{Admin, Role, Run};
use crate::names::check_text;
use crate::{DbRole, Result, RunId};

impl Admin {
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
}
