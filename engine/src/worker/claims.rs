//! What a dispatcher asks the database, in one transaction.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use sqlx::AssertSqlSafe;

use super::held_back::LimitWait;
use super::leased::{Job, Leased};
use super::policy::interval;
use super::scheduler::Batch;
use super::service::Service;
use crate::db::Mode;
use crate::{DbRole, Result, Tenant, Tx};

pub(super) struct Claim<'a> {
    service: &'a Service,
    tx: Tx,
}

impl<'a> Claim<'a> {
    pub async fn begin(service: &'a Service) -> Result<Self> {
        // A lease that a database crash forgets is harmless: its token no longer completes anything.
        let settings = [("synchronous_commit", "off")];
        Ok(Self { service, tx: service.shared.postroom.begin_with(DbRole::Worker, Mode::Write, &settings).await? })
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.tx.commit_written().await?)
    }

    /// The tenants with something due, each with its oldest due time, oldest first. With `within`, only what became
    /// due that recently counts.
    pub async fn due_tenants(&mut self, within: Option<Duration>) -> Result<Vec<(Tenant, DateTime<Utc>)>> {
        Ok(sqlx::query_as("select tenant, due_at from postroom.due_tenants($1, $2, $3) order by due_at")
            .bind(self.service.queue.kind())
            .bind(self.service.queue.name())
            .bind(within.map(interval))
            .fetch_all(&mut *self.tx)
            .await?)
    }

    pub async fn suspected_tenants(&mut self) -> Result<Vec<Tenant>> {
        Ok(sqlx::query_scalar("select tenant from postroom.due_suspects($1, $2, $3) group by 1 order by min(due_at)")
            .bind(self.service.queue.kind())
            .bind(self.service.queue.name())
            .bind(&self.service.shared.name)
            .fetch_all(&mut *self.tx)
            .await?)
    }

    /// Leases the batches, and commits.
    pub async fn lease(mut self, batches: &[Batch], max_bytes: usize) -> Result<Vec<Job>> {
        let leased_at = Instant::now();
        let (suspects, due): (Vec<_>, Vec<_>) = batches.iter().partition(|batch| batch.cursor.is_none());
        let mut jobs = Vec::new();
        for batch in suspects {
            jobs.extend(self.lease_suspect(&batch.tenant).await?.map(|message| Job::new(message, leased_at, true)));
        }
        if !due.is_empty() {
            let messages = self.lease_batches(&due, max_bytes).await?;
            jobs.extend(messages.into_iter().map(|message| Job::new(message, leased_at, false)));
        }
        let may_have_met_limit = jobs.first().map_or(!due.is_empty(), |job| job.message.met_limit);
        let waits = if may_have_met_limit { self.limit_waits().await? } else { Vec::new() };
        let service = self.service;
        self.commit().await?;
        service.held_back().note(&due, &waits, Instant::now());
        Ok(jobs)
    }

    async fn limit_waits(&mut self) -> Result<Vec<LimitWait>> {
        let waits = "select w.tenant, w.wait from jsonb_to_recordset(postroom.setting('held_back')::jsonb) w (tenant text, wait float8)";
        Ok(sqlx::query_as(waits).fetch_all(&mut *self.tx).await?)
    }

    async fn lease_suspect(&mut self, tenant: &Tenant) -> Result<Option<Leased>> {
        let lease = format!("select {} from postroom.lease_suspect($1, $2, $3, $4, $5)", Leased::COLUMNS);
        Ok(sqlx::query_as(AssertSqlSafe(lease))
            .bind(self.service.queue.kind())
            .bind(self.service.queue.name())
            .bind(tenant)
            .bind(&self.service.shared.name)
            .bind(interval(self.service.timing.lease()))
            .fetch_optional(&mut *self.tx)
            .await?)
    }

    async fn lease_batches(&mut self, batches: &[&Batch], max_bytes: usize) -> Result<Vec<Leased>> {
        let counts: Vec<_> = batches.iter().map(|batch| batch.count as i32).collect();
        let lease =
            format!("select {} from postroom.lease_batches($1, $2, $3, $4, $5, $6, $7, $8, $9)", Leased::COLUMNS);
        Ok(sqlx::query_as(AssertSqlSafe(lease))
            .bind(self.service.queue.kind())
            .bind(self.service.queue.name())
            .bind(batches.iter().map(|batch| batch.tenant.as_str()).collect::<Vec<_>>())
            .bind(batches.iter().map(|batch| batch.cursor).collect::<Vec<_>>())
            .bind(&counts)
            .bind(counts.iter().sum::<i32>())
            .bind(&self.service.shared.name)
            .bind(interval(self.service.timing.lease()))
            .bind(max_bytes as i64)
            .fetch_all(&mut *self.tx)
            .await?)
    }
}
