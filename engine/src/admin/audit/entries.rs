use chrono::{DateTime, Utc};
use sqlx::postgres::PgArguments;
use sqlx::query::QueryAs;
use sqlx::{AssertSqlSafe, Postgres};

use crate::admin::{Admin, Channel, Page, Paging, Role, TenantAdmin, model, setters};
use crate::names::{check_optional, check_time};
use crate::{Error, Id, Kind, Result, RunId, Tenant, Tx, Version};

model! {
    /// One thing that somebody did.
    #[derive(sqlx::FromRow)]
    pub struct AuditEntry {
        /// The row's own id.
        pub id: Id,
        /// When.
        pub at: DateTime<Utc>,
        /// In which tenant. `None` for what spans tenants, or belongs to none.
        pub tenant: Option<Tenant>,
        /// Who.
        pub actor: String,
        /// By which way.
        pub channel: Channel,
        /// What, such as `requeue`, `replay`, `discard`, `pause` or `view_payload`.
        pub action: String,
        /// The message acted on.
        pub subject: Option<Id>,
        /// Whether it concerned the inbox or the outbox.
        pub kind: Option<Kind>,
        /// The consumer or destination.
        pub queue: Option<String>,
        /// The sender's id for the message.
        pub message_id: Option<String>,
        /// The version that the actor saw.
        pub version_before: Option<Version>,
        /// The version that the action left.
        pub version_after: Option<Version>,
        /// Why.
        pub reason: Option<String>,
        /// A replay's request id.
        pub request_id: Option<String>,
        /// The message that a replay made.
        pub result: Option<Id>,
        /// The recovery run that it was part of.
        pub run: Option<RunId>,
        /// Anything else, such as a replay's target or a pause's expiry.
        pub detail: Option<String>,
    }
}

impl AuditEntry {
    /// The query for the audit rows that `clauses` pick.
    pub(in crate::admin) fn select(clauses: &'static str) -> QueryAs<'static, Postgres, Self, PgArguments> {
        // Release 0.1.0 ended a stopped run's row with a derived cause, and audit rows never change.
        sqlx::query_as(AssertSqlSafe(format!(
            "select id, at, tenant, actor, channel, action, subject, kind, queue, message_id, version_before,
                    version_after, reason, request_id, result, run,
                    case action
                        when 'stop_run' then postroom.shown_cause(tenant, detail, split_part(detail, ', most often with: ', 1))
                        else detail
                    end as detail
             from postroom.audit
             {clauses}"
        )))
    }
}

/// Which audit rows to read. Every field that is set must match exactly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditFilter {
    /// Their tenant.
    pub tenant: Option<Tenant>,
    /// Who acted.
    pub actor: Option<String>,
    /// What they did.
    pub action: Option<String>,
    /// The message acted on, or made by a replay.
    pub subject: Option<Id>,
    /// From this time.
    pub since: Option<DateTime<Utc>>,
    /// Up to, and not including, this time.
    pub until: Option<DateTime<Utc>>,
}

impl AuditFilter {
    setters!(tenant: Tenant, actor: String, action: String, subject: Id, since: DateTime<Utc>, until: DateTime<Utc>);

    fn check(&self) -> Result<()> {
        check_optional("actor", self.actor.as_deref())?;
        check_optional("action", self.action.as_deref())?;
        check_time("since", self.since)?;
        check_time("until", self.until)?;
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Error::invalid("since", "must not be after until"));
        }
        Ok(())
    }

    /// The policy is what confines the rows. Naming the principal's tenants too lets the index find them.
    pub(in crate::admin) async fn fetch(
        &self,
        admin: &Admin,
        mut tx: Tx,
        before: Option<Id>,
        count: i32,
    ) -> Result<Vec<AuditEntry>> {
        self.check()?;
        let visible = admin
            .principal()
            .tenants_with(Role::Viewer)
            .map(|tenants| tenants.into_iter().cloned().collect::<Vec<_>>());
        // Ids sort by time, so the bounds on them let the index do the work. `at` makes them exact.
        let query = AuditEntry::select(
            "where ($1 is null or tenant = $1) and ($9 is null or tenant = any ($9))
               and ($2 is null or actor = $2) and ($3 is null or action = $3)
               and ($4 is null or subject = $4 or result = $4)
               and ($5 is null or (at >= $5 and id >= postroom.first_id($5 - interval '1 minute')))
               and ($6 is null or (at < $6 and id < postroom.first_id($6 + interval '1 minute')))
               and ($7 is null or id < $7)
             order by id desc
             limit $8",
        );
        let query = query.bind(&self.tenant).bind(&self.actor).bind(&self.action).bind(self.subject);
        Ok(query.bind(self.since).bind(self.until).bind(before).bind(count).bind(visible).fetch_all(&mut *tx).await?)
    }

    async fn page(&self, admin: &Admin, tx: Tx, paging: Paging) -> Result<Page<AuditEntry>> {
        Ok(paging.page(self.fetch(admin, tx, paging.cursor, paging.fetch()?).await?, |entry| entry.id))
    }
}

impl TenantAdmin {
    /// This tenant's audit, newest first.
    pub async fn audit(&self, filter: &AuditFilter, paging: Paging) -> Result<Page<AuditEntry>> {
        filter.page(self.admin(), self.read().await?, paging).await
    }
}

impl Admin {
    /// The audit of the principal's tenants, newest first. Rows of no tenant need a grant on all.
    pub async fn audit(&self, filter: &AuditFilter, paging: Paging) -> Result<Page<AuditEntry>> {
        filter.page(self, self.read_within(filter.tenant.as_ref()).await?, paging).await
    }
}
