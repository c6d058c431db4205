//! One attempt at a receipt: the handler's transaction, from its context to its commit.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use tokio::time::timeout;
use uuid::Uuid;

use super::consumer::Call;
use super::{Consumer, function};
use crate::db::literal;
use crate::error::{code, has_code};
use crate::handle::CALL_LIMIT;
use crate::wake::Wake;
use crate::worker::{Attempt, Ending, Interrupted, Leased};
use crate::{Error, EventType, Failure, Id, Postroom, Result, Tx};

/// A busy slot keeps its connection this long, then queues for it again like everybody else.
const KEEP_CONNECTION: Duration = Duration::from_millis(100);

/// A consumer that has passed its start-up checks.
pub(crate) struct Handling {
    consumer: Consumer,
    /// The part of each transaction's context that is the same for every message.
    settings: String,
}

/// A slot's connection between two messages, in a fresh transaction that has done nothing yet.
#[derive(Default)]
pub(crate) struct Session(Option<(Tx, Instant)>);

impl Handling {
    pub async fn prepare(postroom: &Postroom, mut consumer: Consumer, lease: Duration) -> Result<Self> {
        check_routes(&consumer)?;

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

        let mut tx = Tx::begin(postroom.pool(), format!("begin; {settings}")).await.map_err(|error| match error {
            Error::Database(error) => {
                Error::Setup(format!("cannot become its role ({error}); create the role, and GRANT it to the login"))
            }
            other => other,
        })?;
        if !consumer.cross_tenant {
            check_confined(&mut tx).await?;
        }
        if let Some(function) = &consumer.function {
            consumer.otherwise = Some(function::resolve(&mut tx, function).await?);
        }
        Ok(Self { consumer, settings })
    }

    /// What it handles, for the registry. `None` is everything.
    pub fn handles(&self) -> Option<serde_json::Value> {
        self.consumer.otherwise.is_none().then(|| serde_json::json!(self.consumer.routes))
    }

    pub async fn run(&self, attempt: &Attempt<'_>, message: Leased, session: &mut Session) -> Ending {
        let Some(call) = self.route(&message) else {
            return Ending::Declined;
        };
        let (id, lease) = (message.id, message.lease);
        let Ok(Ok((mut tx, held_since))) = timeout(CALL_LIMIT, self.enter(attempt.postroom, &message, session)).await
        else {
            return Ending::Unstarted;
        };
        if !attempt.has_time() {
            return Ending::Unstarted;
        }

        let committed = match attempt.guard(async { call(&mut tx, message).await }).await {
            Ok(Ok(())) => timeout(CALL_LIMIT, tx.run(self.completion(lease))).await.map_err(|_| Interrupted::Deadline),
            Ok(Err(failure)) => return Ending::Failed(failure),
            Err(interrupted) => Err(interrupted),
        };
        match committed {
            Ok(Ok(())) => {
                if std::mem::take(&mut tx.emitted) {
                    attempt.postroom.waker().ring(Wake::EVENTS.into());
                }
                session.0 = (held_since.elapsed() < KEEP_CONNECTION).then_some((tx, held_since));
                Ending::Completed
            }
            Ok(Err(error)) => Ending::Failed(explain(error)),
            Err(interrupted) => {
                drop(tx);
                terminate(attempt.postroom, id, lease).await;
                attempt.ending_of(interrupted)
            }
        }
    }

    fn route(&self, message: &Leased) -> Option<&Call> {
        let mut routes = self.consumer.routes.iter();
        let own = routes
            .find(|route| route.event_type == message.event_type.as_str() && route.version == message.schema_version);
        own.map(|route| &route.call).or(self.consumer.otherwise.as_ref())
    }

    async fn enter(&self, postroom: &Postroom, message: &Leased, session: &mut Session) -> Result<(Tx, Instant)> {
        let context = format!(
            "set local postroom.tenant = {}; set local postroom.handling = '{}'; set local application_name = '{}'; {}",
            literal(message.tenant.as_str()),
            message.id,
            application_name(message.id, message.lease),
            self.settings,
        );
        match session.0.take() {
            Some((mut tx, held_since)) => {
                tx.run(context).await?;
                Ok((tx, held_since))
            }
            None => Ok((Tx::begin(postroom.pool(), format!("begin; {context}")).await?, Instant::now())),
        }
    }

    /// The id comes from the transaction's own context, which is gone if the handler ended the
    /// transaction itself. And if it swallowed an error, the first statement fails and COMMIT is skipped.
    fn completion(&self, lease: Uuid) -> String {
        // Deferred triggers fire while the handler's role is still in force.
        let leave_role = if self.consumer.role.is_some() {
            "set constraints all immediate; set local role to default; "
        } else {
            ""
        };
        format!(
            "{leave_role}select postroom.complete(nullif(current_setting('postroom.handling'), '')::uuid, '{lease}'); \
             commit and chain"
        )
    }
}

fn check_routes(consumer: &Consumer) -> Result<()> {
    if consumer.routes.is_empty() && consumer.otherwise.is_none() && consumer.function.is_none() {
        return Err(Error::Setup("it has no handler; add one with `on`".into()));
    }
    let mut seen = HashSet::new();
    for route in &consumer.routes {
        route.event_type.parse::<EventType>()?;
        if !seen.insert((&route.event_type, route.version)) {
            return Err(Error::Setup(format!(
                "it has two handlers for \"{}\" at schema version {}; remove one",
                route.event_type, route.version
            )));
        }
    }
    Ok(())
}

async fn check_confined(tx: &mut Tx) -> Result<()> {
    let (role, tables): (String, Option<String>) = sqlx::query_as(
        "select current_user::text, string_agg(t::text, ', ') from postroom.unprotected_from(current_user) t",
    )
    .fetch_one(&mut **tx)
    .await?;
    match tables {
        None => Ok(()),
        Some(tables) => Err(Error::Setup(format!(
            "its handlers run as \"{role}\", which bypasses the tenant policy on {tables}; give it a role that \
             postroom.protect binds and that has neither SUPERUSER nor BYPASSRLS, or mark it cross_tenant"
        ))),
    }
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

/// Names the attempt in `pg_stat_activity`, for an operator who looks at locks, and for [`terminate`].
fn application_name(id: Id, lease: Uuid) -> String {
    format!("postroom {id} {:08x}", lease.as_fields().0)
}

/// Dropping a future does not stop its query, which would keep its locks until the statement time-out.
async fn terminate(postroom: &Postroom, id: Id, lease: Uuid) {
    let terminate = async {
        sqlx::query("select pg_terminate_backend(pid) from pg_stat_activity where application_name = $1")
            .bind(application_name(id, lease))
            .execute(&mut *postroom.connection().await?)
            .await?;
        Result::<()>::Ok(())
    };
    if !matches!(timeout(CALL_LIMIT, terminate).await, Ok(Ok(()))) {
        tracing::warn!(%id, "could not end an overdue handler's transaction; its time-out will");
    }
}
