//! Writing down how an attempt ended, where its own transaction could not.

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::leased::Job;
use super::policy::interval;
use super::service::Service;
use super::{Ending, Held};
use crate::db::Batched;
use crate::handle::CALL_LIMIT;
use crate::{DbRole, Error, Failure, Postroom, Result, State};

const RELEASE: &str = "select postroom.release(id, lease) from unnest($1, $2) m (id, lease)";
const DECLINE: &str = "select postroom.decline(id, lease) from unnest($1, $2) m (id, lease)";
const COMPLETE: &str = "select postroom.complete_all($1, $2)";
/// A writer's open transaction can hold one aggregate's key, and must not hold up the others.
const COMPLETE_TOGETHER: &str = "select postroom.complete_all($1, $2) from set_config('lock_timeout', '100ms', true)";

/// Keeps trying for as long as the lease lasts. After that, its expiry brings the message back.
pub(super) async fn record(service: &Service, held: Held, leased_at: Instant, ending: &Ending) {
    loop {
        let write = async {
            match ending {
                Ending::Completed => Ok(()),
                Ending::Published => complete(service, held).await,
                Ending::Failed(failure) => fail(service, held, failure).await,
                Ending::Declined => call(&service.postroom, DECLINE, &[held]).await,
                Ending::Unstarted => call(&service.postroom, RELEASE, &[held]).await,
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

pub(super) async fn release_all(service: &Service, jobs: Vec<Job>) {
    if jobs.is_empty() {
        return;
    }
    let held: Vec<_> = jobs.iter().map(|job| job.message.held()).collect();
    if let Err(error) =
        timeout(CALL_LIMIT, call(&service.postroom, RELEASE, &held)).await.unwrap_or(Err(Error::Timeout))
    {
        tracing::warn!(queue = %service.queue, %error, "could not give back unstarted messages; their leases will expire");
    }
    let mut lanes = service.lanes();
    jobs.iter().for_each(|job| lanes.offer(&job.message.tenant, job.message.due_at));
}

async fn call(postroom: &Postroom, statement: &'static str, held: &[Held]) -> Result<()> {
    let (ids, leases): (Vec<_>, Vec<_>) = held.iter().map(|held| (held.id, held.lease)).unzip();
    let mut tx = postroom.begin_as(DbRole::Worker).await?;
    sqlx::query(statement).bind(ids).bind(leases).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

impl Batched for Held {
    type Answer = ();

    async fn write(postroom: &Postroom, held: &[Self]) -> Result<Vec<()>> {
        call(postroom, COMPLETE_TOGETHER, held).await.map(|()| vec![(); held.len()])
    }
}

async fn complete(service: &Service, held: Held) -> Result<()> {
    if service.published.submit(&service.postroom, held)?.await.is_ok() {
        return Ok(());
    }
    match call(&service.postroom, COMPLETE, &[held]).await {
        // The lease is lost. Another relay has the event now, and sends it again under the same id.
        Err(Error::Refused(_)) => Ok(()),
        other => other,
    }
}

async fn fail(service: &Service, Held { id, lease }: Held, failure: &Failure) -> Result<()> {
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
