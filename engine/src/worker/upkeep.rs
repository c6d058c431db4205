//! The chores that every worker shares. Each is safe to run on any number of workers at once.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::service::{Service, Shared};
use crate::db::{CALL_LIMIT, Mode};
use crate::{DbRole, Error, Result, Retention, RunId, Tenant};

#[derive(Clone, Copy, Debug)]
pub(super) enum Chore {
    Heartbeat,
    ExpireLeases,
    FillVacancies,
    FoldCounts,
    AdvanceRuns,
    Retention,
}

pub(super) struct Upkeep {
    pub shared: Arc<Shared>,
    pub services: Vec<Arc<Service>>,
    pub retention: Retention,
}

impl Chore {
    pub const ALL: [Self; 6] = [
        Self::Heartbeat,
        Self::ExpireLeases,
        Self::FillVacancies,
        Self::FoldCounts,
        Self::AdvanceRuns,
        Self::Retention,
    ];

    /// The pause after a step that left nothing to do, and after one that did.
    fn pauses(self) -> (Duration, Duration) {
        let (idle, busy) = match self {
            Self::Heartbeat => (5000, 5000),
            Self::ExpireLeases | Self::FillVacancies | Self::FoldCounts => (1000, 0),
            Self::AdvanceRuns => (1000, 100),
            Self::Retention => (10_000, 20),
        };
        (Duration::from_millis(idle), Duration::from_millis(busy))
    }

    /// Long enough for a slow step, and short enough that a silent connection is soon given up.
    fn limit(self) -> Duration {
        match self {
            Self::Heartbeat | Self::ExpireLeases | Self::FillVacancies | Self::FoldCounts => CALL_LIMIT,
            Self::AdvanceRuns | Self::Retention => 4 * CALL_LIMIT,
        }
    }
}

impl Upkeep {
    pub async fn repeat(self: Arc<Self>, chore: Chore) {
        let (idle, busy) = chore.pauses();
        loop {
            let more = self.step(chore).await.unwrap_or_else(|error| {
                tracing::warn!(?chore, %error, "upkeep failed; trying again");
                false
            });
            sleep(if more { busy } else { idle }).await;
        }
    }

    /// Returns whether there is more to do soon.
    pub async fn step(&self, chore: Chore) -> Result<bool> {
        let step = async {
            match chore {
                Chore::Heartbeat => self.register().await.map(|()| false),
                Chore::ExpireLeases => Ok(self.count("select postroom.expire_leases()").await? > 0),
                Chore::FillVacancies => Ok(self.count("select postroom.fill_vacancies(false)").await? == 1000),
                Chore::FoldCounts => Ok(self.count("select postroom.fold_counts(50000)").await? == 50_000),
                Chore::AdvanceRuns => self.advance_runs().await,
                Chore::Retention => self.retention.step(&self.shared.postroom).await,
            }
        };
        timeout(chore.limit(), step).await?
    }

    pub async fn deregister(&self) -> Result<()> {
        let mut tx = self.shared.begin_chore().await?;
        sqlx::query("select postroom.deregister($1)").bind(&self.shared.name).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    async fn register(&self) -> Result<()> {
        // A transaction each, so that workers that list their queues in other orders cannot deadlock.
        for service in &self.services {
            service.register().await?;
        }
        Ok(())
    }

    async fn count(&self, statement: &'static str) -> Result<i32> {
        let mut tx = self.shared.begin_chore().await?;
        let count = sqlx::query_scalar(statement).fetch_one(&mut *tx).await?;
        tx.commit().await?;
        Ok(count)
    }

    /// Returns whether any run is under way.
    async fn advance_runs(&self) -> Result<bool> {
        let mut tx = self.shared.postroom.begin_as(DbRole::Worker).await?;
        // A login that cannot operate leaves the acting to the workers whose login can.
        let due: Vec<(RunId, Option<Tenant>)> =
            sqlx::query_as("select run, case when pg_has_role(session_user, $1, 'member') then tenant end from postroom.advance_runs()")
                .bind(DbRole::Console.name(self.shared.postroom.role_prefix()))
                .fetch_all(&mut *tx)
                .await?;
        tx.commit().await?;

        for (run, tenant) in &due {
            let Some(tenant) = tenant else { continue };
            match self.act(*run, tenant).await {
                Err(Error::Refused(why)) => self.stop(*run, &why).await?,
                other => other?,
            }
        }
        Ok(!due.is_empty())
    }

    /// One tenant per transaction, as the console's role, so the tenant policy binds a run too.
    async fn act(&self, run: RunId, tenant: &Tenant) -> Result<()> {
        let context = [("postroom.tenant", tenant.as_str())];
        let mut tx = self.shared.postroom.begin_with(DbRole::Console, Mode::Write, &context).await?;
        sqlx::query("select postroom.act_on_run($1)").bind(run).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    async fn stop(&self, run: RunId, why: &str) -> Result<()> {
        let mut tx = self.shared.postroom.begin_as(DbRole::Worker).await?;
        sqlx::query("select postroom.stop_run($1, $2)").bind(run).bind(why).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }
}
