//! What a worker's tasks share: some things for all its queues, and some for each.

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connections::Connections;
use super::handlers::Handlers;
use super::leased::Held;
use super::policy::Timing;
use super::recent::Recent;
use super::scheduler::{Assignment, Limits, Scheduler};
use crate::db::{Coalescer, Mode};
use crate::{DbRole, Failure, Id, Policy, Postroom, Queue, Relay, Result, Tx};

/// A message that loses this many races in a row has failed an attempt, so one that always loses comes to light.
const MAX_CONFLICTS: u8 = 10;

pub(super) struct Shared {
    pub postroom: Postroom,
    pub name: String,
    pub build: Option<String>,
    pub connections: Connections,
    /// Published events, whose completions share a commit.
    pub published: Coalescer<Held>,
    /// The slots and dispatchers.
    pub tasks: TaskTracker,
    /// Ends claiming, and lets the running messages finish.
    pub stop: CancellationToken,
    /// Cancels the running handlers too, and gives their messages back.
    pub abandon: CancellationToken,
    /// Ends every task where it stands, as a crash would.
    pub kill: CancellationToken,
}

impl Shared {
    /// A chore comes round again, so it gives up on a lock and leaves its connection to the claims.
    pub async fn begin_chore(&self) -> Result<Tx> {
        self.postroom.begin_with(DbRole::Worker, Mode::Write, &[("lock_timeout", "1s")]).await
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.kill.child_token().run_until_cancelled_owned(task));
    }
}

/// One queue as a worker serves it.
pub(super) struct Service {
    pub shared: Arc<Shared>,
    /// Its place among the worker's queues.
    pub number: usize,
    pub queue: Queue,
    pub policy: Policy,
    pub timing: Timing,
    pub work: Work,
    /// Tells the dispatcher that a slot has come free.
    pub freed: Notify,
    /// These two tell it that an attempt may have left something behind that only a scan finds.
    pub keys_passed: AtomicBool,
    pub suspect_ended: AtomicBool,
    pub attempts: AtomicUsize,
    scheduler: Mutex<Scheduler>,
    conflicts: Mutex<Recent<Id, u8>>,
    /// Why its handlers cannot run at all. Nothing is claimed while this is set.
    problem: Mutex<Option<String>>,
}

pub(super) enum Work {
    Handle(Handlers),
    Publish(Relay),
}

impl Service {
    pub fn new(shared: Arc<Shared>, number: usize, queue: Queue, policy: Policy, limits: Limits, work: Work) -> Self {
        Self {
            timing: policy.timing(queue.kind()),
            freed: Notify::new(),
            keys_passed: AtomicBool::new(false),
            suspect_ended: AtomicBool::new(false),
            attempts: AtomicUsize::new(0),
            scheduler: Mutex::new(Scheduler::new(limits)),
            conflicts: Mutex::default(),
            problem: Mutex::default(),
            shared,
            number,
            queue,
            policy,
            work,
        }
    }

    pub fn scheduler(&self) -> MutexGuard<'_, Scheduler> {
        lock(&self.scheduler)
    }

    /// The next work for a slot, unless the worker is stopping.
    pub fn assign(&self) -> Option<Assignment> {
        if self.shared.stop.is_cancelled() || lock(&self.problem).is_some() {
            return None;
        }
        self.scheduler().start(Instant::now())
    }

    /// Whether this failure is a lost race with another transaction, to be run again at no cost in attempts.
    pub fn excuses(&self, id: Id, failure: &Failure) -> bool {
        let mut conflicts = lock(&self.conflicts);
        let count = conflicts.remove(&id).unwrap_or(0) + 1;
        let excused = failure.is_conflict() && count < MAX_CONFLICTS;
        if excused {
            conflicts.insert(id, count);
        }
        excused
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.problem).clone()
    }

    pub fn block(&self, problem: String) {
        *lock(&self.problem) = Some(problem);
        self.freed.notify_one();
    }

    pub fn unblock(&self) {
        *lock(&self.problem) = None;
    }

    /// The heartbeat.
    pub async fn register(&self) -> Result<()> {
        let handles = match &self.work {
            Work::Handle(handlers) => handlers.handles(),
            Work::Publish(_) => None,
        };
        let mut tx = self.shared.begin_chore().await?;
        sqlx::query("select postroom.report_problem($1, $2, $3, $6) from postroom.register($2, $3, $4, $5, $1)")
            .bind(self.queue.kind())
            .bind(self.queue.name())
            .bind(&self.shared.name)
            .bind(&self.shared.build)
            .bind(handles)
            .bind(self.problem())
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}
