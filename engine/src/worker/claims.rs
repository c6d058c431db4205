//! What a dispatcher asks the database.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::Leased;
use super::lanes::Share;
use super::policy::interval;
use super::service::Service;
use crate::db::Mode;
use crate::{DbRole, Result, Tenant, Tx};

/// Tenants with something due, each with its oldest due time, oldest first.
type Due = Vec<(Tenant, DateTime<Utc>)>;

pub(super) struct Claims {
    service: Arc<Service>,
    worker: Arc<str>,
}

impl Claims {
    pub fn new(service: Arc<Service>, worker: Arc<str>) -> Self {
        Self { service, worker }
    }

    pub async fn begin(&self) -> Result<Tx> {
        // A lease that a database crash forgets is harmless: its token no longer completes anything.
        self.service.postroom.begin_with(DbRole::Worker, Mode::Write, &[("synchronous_commit", "off")]).await
    }

    pub async fn all_due(&self, tx: &mut Tx) -> Result<Due> {
        let walk =
            "select * from postroom.walk_tenants($1, $2, '', 2147483647) where due_at is not null order by due_at";
        let queue = &self.service.queue;
        Ok(sqlx::query_as(walk).bind(queue.kind()).bind(queue.name()).fetch_all(&mut **tx).await?)
    }

    pub async fn newly_due(&self, tx: &mut Tx, within: Duration) -> Result<Due> {
        Ok(sqlx::query_as("select * from postroom.newly_due($1, $2, $3) order by due_at")
            .bind(self.service.queue.kind())
            .bind(self.service.queue.name())
            .bind(interval(within))
            .fetch_all(&mut **tx)
            .await?)
    }

    pub async fn lease_suspect(&self, tx: &mut Tx) -> Result<Option<Leased>> {
        Ok(sqlx::query_as("select * from postroom.lease_suspect($1, $2, $3, $4)")
            .bind(self.service.queue.kind())
            .bind(self.service.queue.name())
            .bind(&*self.worker)
            .bind(interval(self.service.timing.lease()))
            .fetch_optional(&mut **tx)
            .await?)
    }

    pub async fn lease_shares(&self, tx: &mut Tx, shares: &[Share], max_bytes: usize) -> Result<Vec<Leased>> {
        let counts: Vec<_> = shares.iter().map(|share| share.count as i32).collect();
        Ok(sqlx::query_as("select * from postroom.lease_shares($1, $2, $3, $4, $5, $6, $7, $8, $9)")
            .bind(self.service.queue.kind())
            .bind(self.service.queue.name())
            .bind(shares.iter().map(|share| share.tenant.as_str()).collect::<Vec<_>>())
            .bind(shares.iter().map(|share| share.mark).collect::<Vec<_>>())
            .bind(&counts)
            .bind(counts.iter().sum::<i32>())
            .bind(&*self.worker)
            .bind(interval(self.service.timing.lease()))
            .bind(max_bytes as i64)
            .fetch_all(&mut **tx)
            .await?)
    }
}
