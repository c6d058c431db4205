//! A slot runs one message at a time, and takes the next the moment it is free.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::leased::Job;
use super::service::{Service, Work};
use super::{Attempt, Ending, settle};
use crate::inbox::Session;

/// `stop` lets the running message finish, and `abandon` does not.
pub(super) async fn run(service: Arc<Service>, stop: CancellationToken, abandon: CancellationToken) {
    let mut session = Session::default();
    while !stop.is_cancelled() {
        // Listening before looking, so that no signal falls between the two.
        let ready = pin!(service.ready.notified());
        let job = service.lanes().start();
        if let Some(job) = job {
            run_job(&service, job, &mut session, &abandon).await;
        } else {
            session = Session::default();
            stop.run_until_cancelled(ready).await;
        }
    }
}

async fn run_job(service: &Service, job: Job, session: &mut Session, abandon: &CancellationToken) {
    let Job { message, leased_at, suspect } = job;
    let (id, lease, tenant, due_at) = (message.id, message.lease, message.tenant.clone(), message.due_at);
    let ordered = message.ordering_key.is_some();
    let span = tracing::info_span!(
        "attempt", queue = %service.queue, %id, attempt = message.attempt, traceparent = message.traceparent.as_deref(),
    );

    let started = Instant::now();
    let attempt = Attempt { postroom: &service.postroom, timing: service.timing, leased_at, abandon };
    let work = async {
        let ending = match &service.work {
            Work::Handle(handling) => handling.run(&attempt, message, session).await,
            Work::Publish(relay) => relay.run(&attempt, message).await,
        };
        if !matches!(ending, Ending::Unstarted | Ending::Declined) {
            service.attempts.fetch_add(1, Ordering::Relaxed);
        }
        if !matches!(ending, Ending::Completed) {
            // Settling takes a connection of its own, so this slot must not be holding the last one.
            *session = Session::default();
            settle::record(service, id, lease, leased_at, &ending).await;
        }
    };
    work.instrument(span).await;
    drop(suspect);

    let mut lanes = service.lanes();
    if ordered {
        // Its successor, if it has one, has just become due.
        lanes.offer(&tenant, due_at);
    }
    lanes.finish(&tenant, started.elapsed());
    service.freed.notify_one();
}
