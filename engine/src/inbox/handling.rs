//! A handler's transaction, from its context to its commit.
//!
//! Each commit travels with the next transaction's BEGIN and context, so a message costs one round trip
//! more than its handler's own.

use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::consumer::Call;
use super::function::Function;
use super::{Consumer, checks};
use crate::db::literal;
use crate::error::{code, has_code};
use crate::handle::CALL_LIMIT;
use crate::wake::Wake;
use crate::worker::{Attempt, Ending, Held, Interrupted, Leased};
use crate::{Failure, Id, Postroom, Result, Tx};

/// A busy slot keeps its connection this long, then queues for it again like everybody else.
const KEEP_CONNECTION: Duration = Duration::from_millis(200);
/// A shared transaction holds many messages' locks, so it must not wait for more: on hot rows that
/// deadlocks. The cursor runs at COMMIT unless it is closed first, and so fails a handler's own COMMIT,
/// which would commit its companions' writes without their completions.
const SHARED: &str = "set local lock_timeout = 10; declare postroom_guard no scroll cursor with hold for \
                      select postroom.refuse('refused', 'a handler cannot commit its transaction'); ";

/// A consumer that has passed its start-up checks.
pub(crate) struct Handling {
    consumer: Consumer,
    function: Option<Function>,
    /// The part of each transaction's context that is the same for every message.
    settings: String,
}

/// A slot's connection, in a transaction.
pub(crate) struct Session {
    tx: Tx,
    acquired_at: Instant,
    /// The messages whose context the transaction has. Empty if it has done nothing yet.
    held: Vec<Held>,
}

impl Handling {
    pub async fn prepare(postroom: &Postroom, consumer: Consumer, lease: Duration) -> Result<Self> {
        // The time-outs free the locks of a worker that has stalled, or lost its network.
        let limit = lease.as_millis();
        let mut settings =
            format!("set local statement_timeout = {limit}; set local idle_in_transaction_session_timeout = {limit}");
        if consumer.cross_tenant {
            settings += "; set local postroom.cross_tenant = on";
        }
        if let Some(role) = &consumer.role {
            settings += &format!("; set local role {}", literal(role));
        }
        let function = checks::check(postroom, &consumer, &settings).await?;
        Ok(Self { consumer, function, settings })
    }

    /// What it handles, for the registry. `None` is everything.
    pub fn handles(&self) -> Option<serde_json::Value> {
        let everything = self.function.is_some() || self.consumer.otherwise.is_some();
        (!everything).then(|| serde_json::json!(self.consumer.routes))
    }

    /// Runs the handlers of one tenant's messages, and returns their transaction ready to commit.
    pub async fn handle(
        &self,
        attempt: &Attempt<'_>,
        messages: Vec<Leased>,
        session: Option<Session>,
    ) -> Result<Session, Ending> {
        let calls: Vec<_> = messages.iter().filter_map(|message| self.route(message)).collect();
        if self.function.is_none() && calls.len() < messages.len() {
            return Err(Ending::Declined);
        }
        let entered = timeout(CALL_LIMIT, self.enter(attempt.postroom, &messages, session)).await;
        let mut session = entered.ok().and_then(Result::ok).filter(|_| attempt.has_time()).ok_or(Ending::Unstarted)?;

        let tx = &mut session.tx;
        let handlers = async {
            if let Some(function) = &self.function {
                return function.call(tx, &messages).await;
            }
            for (place, (call, message)) in calls.into_iter().zip(messages).enumerate() {
                if place > 0 {
                    hand_over(tx, message.id).await?;
                }
                call(tx, message).await?;
            }
            Ok(())
        };
        match attempt.guard(handlers).await {
            Ok(Ok(())) => Ok(session),
            Ok(Err(failure)) => Err(Ending::Failed(failure)),
            Err(interrupted) => Err(session.abandon(attempt, interrupted).await),
        }
    }

    /// Completes the messages and commits. Returns the session for the `next` ones, if it is kept.
    pub async fn commit(
        &self,
        attempt: &Attempt<'_>,
        mut session: Session,
        next: &[&Leased],
    ) -> Result<Option<Session>, Ending> {
        let keep = session.acquired_at.elapsed() < KEEP_CONNECTION;
        let mut statements = self.completion(&session.held);
        if keep && !next.is_empty() {
            statements += &self.context(next[0], next.len() > 1);
        }
        match timeout(CALL_LIMIT, session.tx.run(statements)).await {
            Ok(Ok(())) => {
                if std::mem::take(&mut session.tx.emitted) {
                    attempt.postroom.waker().ring(Wake::EVENTS.into());
                }
                session.held = next.iter().map(|message| message.held()).collect();
                Ok(keep.then_some(session))
            }
            Ok(Err(error)) => Err(Ending::Failed(explain(error))),
            Err(_) => Err(session.abandon(attempt, Interrupted::Deadline).await),
        }
    }

    fn route(&self, message: &Leased) -> Option<&Call> {
        let mut routes = self.consumer.routes.iter();
        let own = routes
            .find(|route| route.event_type == message.event_type.as_str() && route.version == message.schema_version);
        own.map(|route| &route.call).or(self.consumer.otherwise.as_ref())
    }

    async fn enter(&self, postroom: &Postroom, messages: &[Leased], session: Option<Session>) -> Result<Session> {
        let held: Vec<_> = messages.iter().map(Leased::held).collect();
        let context = || self.context(&messages[0], messages.len() > 1);
        match session {
            Some(session) if session.held == held => Ok(session),
            Some(mut session) if session.held.is_empty() => {
                session.tx.run(context()).await?;
                Ok(Session { held, ..session })
            }
            other => {
                drop(other);
                let tx = Tx::begin(postroom.pool(), format!("begin; {}", context())).await?;
                Ok(Session { tx, acquired_at: Instant::now(), held })
            }
        }
    }

    fn context(&self, first: &Leased, shared: bool) -> String {
        format!(
            "set local postroom.tenant = {}; set local postroom.handling = '{}'; set local application_name = '{}'; {}{}",
            literal(first.tenant.as_str()),
            first.id,
            application_name(first.held()),
            if shared { SHARED } else { "" },
            self.settings,
        )
    }

    /// It completes only while the transaction has its context, which is gone if a handler ended the
    /// transaction itself. And if one swallowed an error, the first statement fails and COMMIT is skipped.
    fn completion(&self, held: &[Held]) -> String {
        // Deferred triggers fire while the handler's role is still in force.
        let leave_role = if self.consumer.role.is_some() {
            "set constraints all immediate; set local role to default; "
        } else {
            ""
        };
        let complete = match held {
            [only] => format!("call postroom.complete_handled('{}')", only.lease),
            many => {
                let (ids, leases): (Vec<_>, Vec<_>) =
                    many.iter().map(|held| (held.id.to_string(), held.lease.to_string())).unzip();
                let (ids, leases) = (ids.join(","), leases.join(","));
                format!("close postroom_guard; select postroom.complete_all('{{{ids}}}', '{{{leases}}}')")
            }
        };
        format!("{leave_role}{complete}; commit and chain; ")
    }
}

/// Passes a shared transaction on to its next message. If the last handler ended it, the next one's
/// writes would commit one by one, with no tenant and no role.
async fn hand_over(tx: &mut Tx, next: Id) -> Result<(), Failure> {
    let pass =
        "select set_config('postroom.handling', $1::text, true) where current_setting('postroom.handling') <> ''";
    let passed = sqlx::query(pass).bind(next).fetch_optional(&mut **tx).await?;
    passed.map(drop).ok_or_else(|| Failure::retry("a handler ended the shared transaction"))
}

impl Session {
    /// Dropping a future does not stop its query, which would keep its locks until the statement time-out.
    async fn abandon(self, attempt: &Attempt<'_>, interrupted: Interrupted) -> Ending {
        let name = application_name(self.held[0]);
        drop(self);
        let terminate = async {
            let query =
                sqlx::query("select pg_terminate_backend(pid, 1000) from pg_stat_activity where application_name = $1");
            Result::<_>::Ok(query.bind(name).execute(&mut *attempt.postroom.connection().await?).await?)
        };
        if !matches!(timeout(CALL_LIMIT, terminate).await, Ok(Ok(_))) {
            tracing::warn!("could not end an overdue handler's transaction; its time-out will");
        }
        attempt.ending_of(interrupted)
    }
}

/// Names the attempt in `pg_stat_activity`, for an operator who looks at locks, and to end it by.
fn application_name(Held { id, lease }: Held) -> String {
    format!("postroom {id} {:08x}", lease.as_fields().0)
}

fn explain(error: sqlx::Error) -> Failure {
    if has_code(&error, "25P02") {
        Failure::retry("the handler returned success after one of its SQL statements had failed")
            .cause("swallowed SQL error")
    } else if has_code(&error, code::LEASE_LOST) {
        // If the lease really is lost, this is never recorded.
        Failure::permanent("the handler ended its transaction itself, so its writes are not atomic with the message")
            .cause("handler ended its transaction")
    } else {
        error.into()
    }
}
