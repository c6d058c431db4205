use chrono::{DateTime, Utc};

use crate::admin::{Admin, Role, model};
use crate::{Kind, Result, Tenant};

model! {
    /// The DEAD messages that share a cause.
    #[derive(sqlx::FromRow)]
    pub struct FailureGroup {
        /// Receipts or events.
        pub kind: Kind,
        /// The heading of their failure, as in [`Summary::cause`](crate::admin::Summary::cause).
        pub cause: String,
        /// How many.
        pub count: i64,
        /// When the first of them died.
        pub first_seen: DateTime<Utc>,
        /// When the last of them died.
        pub last_seen: DateTime<Utc>,
        /// In how many tenants.
        pub tenant_count: i64,
        /// Up to five of those, by name.
        pub tenants: Vec<Tenant>,
        /// Their consumers or destinations.
        pub queues: Vec<String>,
        /// The builds of the workers that they died on.
        pub builds: Vec<String>,
    }
}

impl FailureGroup {
    /// The most groups that [`Admin::failures`] returns.
    pub const LIMIT: usize = 200;
}

impl Admin {
    /// What is DEAD, in one tenant or in all of the principal's: the largest groups, largest first.
    pub async fn failures(&self, tenant: Option<&Tenant>) -> Result<Vec<FailureGroup>> {
        let mut tx = self.read_within(tenant).await?;
        // The planner expects nearly a group for each message, and would sort them all in place of hashing.
        tx.run("set local enable_sort = off".into()).await?;
        // For someone who reads every cause, the index has all the columns.
        let needs_public_causes = !self.principal().may_everywhere(Role::Operator);
        let query = sqlx::query_as(
            "with dead as materialized (
                 select kind, postroom.shown_cause(tenant, cause, public_cause) as cause, tenant, queue, build,
                        count(*), min(ended_at) as first_seen, max(ended_at) as last_seen
                 from (
                     select kind, cause, case when $2 then public_cause end as public_cause, tenant, queue, build, ended_at
                     from postroom.outcome
                     where state = 'DEAD'
                 ) o
                 group by o.kind, o.cause, o.public_cause, o.tenant, o.queue, o.build
             )
             select kind, cause, sum(count)::bigint as count, min(first_seen) as first_seen, max(last_seen) as last_seen,
                    count(distinct tenant) as tenant_count, (array_agg(distinct tenant))[:5] as tenants,
                    array_agg(distinct queue) as queues, array_remove(array_agg(distinct build), null) as builds
             from dead
             group by kind, cause
             order by count desc, cause
             limit $1",
        );
        Ok(query.bind(FailureGroup::LIMIT as i64).bind(needs_public_causes).fetch_all(&mut *tx).await?)
    }
}
