//! Writing down how an attempt ended, where its own transaction could not.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::Ending;
use super::leased::Job;
use super::policy::interval;
use super::service::Service;
use crate::error::{code, has_code};
use crate::handle::CALL_LIMIT;
use crate::{DbRole, Error, Failure, Id, Result, State};

/// Keeps trying for as long as the lease lasts. After that, its expiry brings the message back.
pub(super) async fn record(service: &Service, id: Id, lease: Uuid, leased_at: Instant, ending: &Ending) {
    loop {
        let write = async {
            match ending {
                Ending::Completed => Ok(()),
                Ending::Published => complete(service, id, lease).await,
                Ending::Failed(failure) => fail(service, id, lease, failure).await,
                Ending::Declined => {
                    call(
                        service,
                        "select postroom.decline(id, lease) from unnest($1, $2) m (id, lease)",
                        &[id],
                        &[lease],
                    )
                    .await
                }
                Ending::Unstarted => call(service, RELEASE, &[id], &[lease]).await,
            }
        };
        let Err(error) = timeout(CALL_LIMIT, write).await.unwrap_or(Err(Error::Timeout)) else {
            return;
        };
        if leased_at.elapsed() >= service.timing.lease() {
            tracing::warn!(%error, "could not record how the attempt ended; its lease will expire");
            return;
        }
        sleep(Duration::from_millis(200)).await;
    }
}

const RELEASE: &str = "select postroom.release(id, lease) from unnest($1, $2) m (id, lease)";

pub(super) async fn release_all(service: &Service, jobs: Vec<Job>) {
    if jobs.is_empty() {
        return;
    }
    let (ids, leases): (Vec<_>, Vec<_>) = jobs.iter().map(|job| (job.message.id, job.message.lease)).unzip();
    if let Err(error) = timeout(CALL_LIMIT, call(service, RELEASE, &ids, &leases)).await.unwrap_or(Err(Error::Timeout))
    {
        tracing::warn!(queue = %service.queue, %error, "could not give back unstarted messages; their leases will expire");
    }
    let mut lanes = service.lanes();
    jobs.iter().for_each(|job| lanes.offer(&job.message.tenant, job.message.due_at));
}

async fn call(service: &Service, statement: &'static str, ids: &[Id], leases: &[Uuid]) -> Result<()> {
    let mut tx = service.postroom.begin_as(DbRole::Worker).await?;
    sqlx::query(statement).bind(ids).bind(leases).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

async fn complete(service: &Service, id: Id, lease: Uuid) -> Result<()> {
    let mut connection = service.postroom.connection().await?;
    match sqlx::query("select postroom.complete($1, $2)").bind(id).bind(lease).execute(&mut *connection).await {
        // Another relay has it now, and sends it again under the same id.
        Err(error) if has_code(&error, code::LEASE_LOST) => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

async fn fail(service: &Service, id: Id, lease: Uuid, failure: &Failure) -> Result<()> {
    let mut tx = service.postroom.begin_as(DbRole::Worker).await?;
    let state: Option<State> = sqlx::query_scalar("select postroom.fail($1, $2, $3, $4, $5, $6, $7, $8, $9)")
        .bind(id)
        .bind(lease)
        .bind(&failure.error)
        .bind(failure.permanent)
        .bind(failure.retry_after.map(interval))
        .bind(&failure.cause)
        .bind(service.policy.max_attempts as i32)
        .bind(interval(service.policy.first_backoff))
        .bind(interval(service.policy.max_backoff))
        .fetch_one(&mut *tx)
        .await?;
    tx.commit().await?;

    // An error's text can quote the payload, so it goes to the database and not to the log.
    match state {
        Some(State::Dead) => tracing::warn!("the attempt failed, and the message is DEAD"),
        Some(_) => tracing::info!("the attempt failed, and will be retried"),
        None => tracing::info!("the lease was gone: the commit did land, or another worker has taken over"),
    }
    Ok(())
}
