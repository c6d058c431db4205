use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;
use tokio::time::{sleep, timeout};

use super::Ingress;
use crate::admin::Admin;
use crate::db::CALL_LIMIT;
use crate::{DbRole, Postroom, Result, Source};

/// Strangers decide how many requests are refused, so they must not decide how often we write.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// How many requests one source has refused for one reason.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Refusals {
    /// The source that they were sent to.
    pub source: String,
    /// Such as `bad_signature`.
    pub reason: String,
    /// Ever.
    pub count: i64,
    /// In this hour and the 23 before it.
    pub recent: i64,
    /// When the latest was counted.
    pub last_at: DateTime<Utc>,
}

/// Counts refused requests in memory, and saves the counts at most once a second. Clones share them.
#[derive(Clone, Debug)]
pub struct RefusalCounter(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    postroom: Postroom,
    unsaved: Mutex<Unsaved>,
    /// Held through a save, so that `flush` also waits for one that is under way.
    saving: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct Unsaved {
    counts: Counts,
    saver_running: bool,
}

type Counts = BTreeMap<(Source, &'static str), i64>;

impl Ingress {
    /// Make one for a process, and clone it.
    pub fn refusal_counter(&self) -> RefusalCounter {
        let shared = Shared { postroom: self.postroom.clone(), unsaved: Mutex::default(), saving: Default::default() };
        RefusalCounter(Arc::new(shared))
    }
}

impl RefusalCounter {
    /// Counts one refusal. `source` must be a configured one, and never a name from the request.
    pub fn count(&self, source: &Source, reason: &'static str) {
        let mut unsaved = self.unsaved();
        *unsaved.counts.entry((source.clone(), reason)).or_default() += 1;
        if !std::mem::replace(&mut unsaved.saver_running, true) {
            tokio::spawn(self.clone().save_until_none_left());
        }
    }

    /// Saves the counts now. If that fails, they are kept for the next time.
    pub async fn flush(&self) -> Result<()> {
        let _saving = self.0.saving.lock().await;
        let counts = std::mem::take(&mut self.unsaved().counts);
        if counts.is_empty() {
            return Ok(());
        }
        let saved = timeout(CALL_LIMIT, self.save(&counts)).await.unwrap_or_else(|late| Err(late.into()));
        if saved.is_err() {
            let mut unsaved = self.unsaved();
            for (key, count) in counts {
                *unsaved.counts.entry(key).or_default() += count;
            }
        }
        saved
    }

    async fn save_until_none_left(self) {
        while !self.0.postroom.pool().is_closed() {
            sleep(SAVE_EVERY).await;
            if let Err(error) = self.flush().await {
                tracing::debug!(%error, "could not save refusal counts");
            }
            let mut unsaved = self.unsaved();
            if unsaved.counts.is_empty() {
                unsaved.saver_running = false;
                return;
            }
        }
    }

    async fn save(&self, counts: &Counts) -> Result<()> {
        let (sources, reasons): (Vec<_>, Vec<_>) = counts.keys().map(|(source, why)| (source.as_str(), *why)).unzip();
        let mut tx = self.0.postroom.begin_as(DbRole::Worker).await?;
        sqlx::query("select postroom.count_refusals($1, $2, $3)")
            .bind(sources)
            .bind(reasons)
            .bind(counts.values().copied().collect::<Vec<_>>())
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    fn unsaved(&self) -> MutexGuard<'_, Unsaved> {
        self.0.unsaved.lock().expect("nothing panics under this lock")
    }
}

impl Admin {
    /// Refused requests, by source and reason. Needs an all-tenant viewer.
    pub async fn refusals(&self) -> Result<Vec<Refusals>> {
        let mut tx = self.begin_viewing_ingress().await?;
        let refusals = sqlx::query_as(
            "select source, reason, sum(total)::bigint as count, max(last_at) as last_at,
                    coalesce(sum(latest) filter (
                        where last_at >= date_trunc('hour', now(), 'UTC') - interval '23 hours'
                    ), 0)::bigint as recent
             from postroom.refusal
             group by source, reason
             order by source, reason",
        );
        Ok(refusals.fetch_all(&mut *tx).await?)
    }
}
