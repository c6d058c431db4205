//! Running a handler for an operator, in a transaction that is always rolled back.

use std::sync::Arc;
use std::time::Instant;

use sqlx::AssertSqlSafe;
use sqlx::types::Json;
use tokio::time::timeout;

use super::attempt::{Attempt, Ending};
use super::capacity::Speed;
use super::connections::Request;
use super::handlers::{Handlers, Session, explain};
use super::leased::{Job, Leased};
use super::service::{Service, Shared, Work};
use crate::admin::{Rehearsal, RehearsalOutcome, RowsWritten, WouldStore};
use crate::db::CALL_LIMIT;
use crate::{Failure, Result, Tx};

type Written = (Vec<RowsWritten>, Vec<WouldStore>);

/// Starts the rehearsal that has waited longest, and returns whether there was one.
pub(super) async fn start_next(shared: &Shared, services: &[Arc<Service>]) -> Result<bool> {
    let offered = |service: &&Arc<Service>| matches!(&service.work, Work::Handle(handlers) if handlers.rehearsable());
    let names: Vec<&str> = services.iter().filter(offered).map(|service| &*service.name).collect();
    if names.is_empty() || shared.stop.is_cancelled() {
        return Ok(false);
    }
    let take = AssertSqlSafe(format!("select {} from postroom.take_rehearsal($1)", Leased::COLUMNS));
    let mut tx = shared.begin_chore().await?;
    let message: Option<Leased> = sqlx::query_as(take).bind(names).fetch_optional(&mut *tx).await?;
    tx.commit().await?;

    let Some(message) = message else { return Ok(false) };
    if let Some(service) = services.iter().filter(offered).find(|service| *service.name == *message.queue).cloned() {
        shared.spawn(async move {
            if let Err(error) = rehearse(&service, message).await {
                tracing::warn!(%error, "could not rehearse a message");
            }
        });
    }
    Ok(true)
}

async fn rehearse(service: &Service, message: Leased) -> Result<()> {
    let Work::Handle(handlers) = &service.work else { return Ok(()) };
    let request = message.lease;
    let rehearsal = match run(service, handlers, message).await? {
        Ok((rows, events)) => Rehearsal { outcome: RehearsalOutcome::WouldComplete, error: None, rows, events },
        Err(Failure { error, .. }) => {
            Rehearsal { outcome: RehearsalOutcome::WouldFail, error: Some(error), rows: Vec::new(), events: Vec::new() }
        }
    };
    let mut tx = service.shared.begin_chore().await?;
    sqlx::query("select postroom.answer_rehearsal($1, $2)")
        .bind(request)
        .bind(Json(rehearsal))
        .execute(&mut *tx)
        .await?;
    Ok(tx.commit().await?)
}

async fn run(service: &Service, handlers: &Handlers, message: Leased) -> Result<Result<Written, Failure>> {
    if !handlers.takes(&message) {
        let Leased { event_type, schema_version, .. } = message;
        return Ok(Err(Failure::permanent(format!(
            "no handler for schema version {schema_version} of \"{event_type}\""
        ))));
    }
    // It asks as a slow tenant does, so that rehearsals never take the connections that are kept for quick work.
    let request = Request { consumer: service.name.clone(), tenant: message.tenant.clone(), speed: Speed::Slow };
    let permit = timeout(CALL_LIMIT, service.shared.postroom.handler_connections().acquire(request)).await?;
    let mut session = timeout(CALL_LIMIT, Session::begin(handlers, permit, std::slice::from_ref(&message))).await??;
    let attempt = Attempt::new(&[Job::new(message.clone(), Instant::now(), false)], service.timing);

    let mut written = Written::default();
    let work = async {
        written = watch(session.lend(), handlers, message).await?;
        Ok(())
    };
    let ended = timeout(Rehearsal::MAX_DURATION, attempt.guard(&service.shared.stop, work)).await;
    let interrupted = match ended {
        Ok(Ok(result)) => {
            session.roll_back(handlers).await;
            return Ok(result.map(|()| written));
        }
        Ok(Err(Ending::Failed(overdue))) => overdue,
        Ok(Err(_)) => Failure::retry("the worker stopped during the rehearsal"),
        Err(_) => Failure::retry(format!("it did not finish within the {:?} of a rehearsal", Rehearsal::MAX_DURATION)),
    };
    session.terminate(handlers).await;
    Ok(Err(interrupted))
}

/// Calls the handler, and reads what it has written.
async fn watch(tx: &mut Tx, handlers: &Handlers, message: Leased) -> Result<Written, Failure> {
    let (forbid_commit, allow_commit) = handlers.commit_guard();
    tx.run(forbid_commit.into()).await?;
    // The counters also hold what the connection's earlier transactions have not reported yet.
    let before = counters(tx).await?;
    handlers.call(tx, vec![message]).await?;
    tx.run(format!("{allow_commit}set constraints all immediate; set local role to default")).await.map_err(explain)?;

    let mut rows = counters(tx).await?;
    for now in &mut rows {
        if let Some(then) = before.iter().find(|then| then.table == now.table) {
            now.inserted -= then.inserted;
            now.updated -= then.updated;
            now.deleted -= then.deleted;
        }
    }
    rows.retain(|row| row.inserted + row.updated + row.deleted > 0);
    let events = "select kind, queue, event_type, aggregate_type, aggregate_id, size from postroom.stored_so_far()";
    Ok((rows, sqlx::query_as(events).fetch_all(&mut **tx).await?))
}

async fn counters(tx: &mut Tx) -> sqlx::Result<Vec<RowsWritten>> {
    let query = sqlx::query_as(
        "select format('%I.%I', schemaname, relname) as table, n_tup_ins as inserted, n_tup_upd as updated, n_tup_del as deleted
         from pg_catalog.pg_stat_xact_user_tables
         where schemaname <> 'postroom' and n_tup_ins + n_tup_upd + n_tup_del > 0
         order by 1",
    );
    query.fetch_all(&mut **tx).await
}
