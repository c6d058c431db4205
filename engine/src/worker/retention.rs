use std::time::Duration;

use super::policy::interval;
use crate::{DbRole, Postroom, Result};

/// What to delete, and how long after it ended. Everything is off by default. Nothing unfinished or
/// DEAD is ever touched, and audit rows always stay. A tenant can have
/// [settings of its own](crate::admin::TenantAdmin::set_retention), which take the place of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// Drops the payloads, conflict bodies and error texts of COMPLETED and DISCARDED messages. They
    /// still deduplicate, but can no longer be requeued or replayed.
    pub purge_after: Option<Duration>,
    /// Forgets COMPLETED and DISCARDED receipts. That ends their deduplication, so make it longer than
    /// any sender's resend window.
    pub drop_receipts_after: Option<Duration>,
    /// Forgets delivered and DISCARDED events, and with them their idempotency keys.
    pub drop_events_after: Option<Duration>,
    /// Drops per-minute history, and the incidents and recovery runs that are over.
    pub drop_history_after: Option<Duration>,
}

impl Retention {
    /// One small batch of each kind, and one for the tenants that have settings of their own. Returns whether there may be more.
    pub(super) async fn step(&self, postroom: &Postroom) -> Result<bool> {
        let mut tx = postroom.begin_as(DbRole::Worker).await?;
        let done: i32 = sqlx::query_scalar("select postroom.apply_tenant_retention()").fetch_one(&mut *tx).await?;
        tx.commit().await?;
        let mut more = done > 0;
        for (statement, age) in [
            ("select postroom.drop_messages('receipt', $1)", self.drop_receipts_after),
            ("select postroom.drop_messages('event', $1)", self.drop_events_after),
            ("select postroom.purge($1)", self.purge_after),
            ("select postroom.drop_history($1)", self.drop_history_after),
        ] {
            let Some(age) = age else { continue };
            let mut tx = postroom.begin_as(DbRole::Worker).await?;
            let done: i32 = sqlx::query_scalar(statement).bind(interval(age)).fetch_one(&mut *tx).await?;
            tx.commit().await?;
            more |= done > 0;
        }
        Ok(more)
    }
}
