use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection as _, PgConnection, PgPool};
use tokio::time::timeout;

pub(crate) use crate::db::CALL_LIMIT;
use crate::db::{Connection, Mode, literal};
use crate::error::has_code;
use crate::inbox::Writers;
use crate::schema::Installed;
use crate::wake::Wake;
use crate::{DbRole, Error, Queue, Result, Tx, schema};

/// A database with Postroom's schema in it. Clones are cheap, and share everything.
#[derive(Clone)]
pub struct Postroom {
    shared: Arc<Shared>,
    statement_timeout: Duration,
}

struct Shared {
    pool: PgPool,
    installed: Installed,
    writers: Writers,
    wake: Wake,
}

impl Postroom {
    /// Connects with [`pool_options`](Self::pool_options), and checks the schema.
    pub async fn connect(url: &str) -> Result<Self> {
        // Once outside the pool, which would report a refused connection as a time-out.
        timeout(CALL_LIMIT, PgConnection::connect(url)).await??.close().await?;
        Self::new(Self::pool_options().connect_lazy(url)?).await
    }

    /// Uses your pool, and checks the schema. It never alters it: see [`Migration`](crate::Migration).
    pub async fn new(pool: PgPool) -> Result<Self> {
        let installed = timeout(CALL_LIMIT, schema::check(&pool)).await??;
        let wake = Wake::new(pool.clone());
        let shared = Shared { writers: Writers::new(pool.options().get_max_connections()), pool, installed, wake };
        Ok(Self { shared: Arc::new(shared), statement_timeout: Duration::from_secs(30) })
    }

    /// A starting point for a pool of your own: 20 connections, and a wait of at most 5 s for one.
    pub fn pool_options() -> PgPoolOptions {
        PgPoolOptions::new()
            .max_connections(20)
            .acquire_timeout(Duration::from_secs(5))
            // A connection is tested on its way back, so only one that has since sat idle needs it again.
            .test_before_acquire(false)
            .before_acquire(|connection, metadata| {
                Box::pin(async move {
                    if metadata.idle_for > Duration::from_millis(100) {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
    }

    /// The pool that this handle uses.
    pub fn pool(&self) -> &PgPool {
        &self.shared.pool
    }

    /// Limits each statement of [`admin`](Self::admin) calls made through the returned handle. The
    /// default is 30 s.
    pub fn with_statement_timeout(&self, statement_timeout: Duration) -> Self {
        Self { shared: self.shared.clone(), statement_timeout }
    }

    /// Succeeds if the database answers.
    pub async fn ping(&self) -> Result<()> {
        let ping = async {
            let mut connection = self.connection().await?;
            sqlx::raw_sql("select").execute(&mut *connection).await?;
            Ok(())
        };
        timeout(CALL_LIMIT, ping).await?
    }

    /// Succeeds if the database answers, takes writes, and has a schema that this build can run on. Use it for a
    /// readiness probe: the schema may have been upgraded since the start.
    pub async fn ready(&self) -> Result<()> {
        timeout(CALL_LIMIT, schema::ready(self.pool())).await?
    }

    /// Tells the workers of all processes to look at a queue now, and not at their next poll.
    ///
    /// Postroom does this itself after its own commits. Call it after you commit a transaction of your
    /// own that accepted or emitted, where the poll interval is too long to wait.
    pub fn wake(&self, queue: &Queue) {
        self.shared.wake.ring(Wake::channel(queue));
    }

    pub(crate) fn waker(&self) -> &Wake {
        &self.shared.wake
    }

    pub(crate) fn writers(&self) -> &Writers {
        &self.shared.writers
    }

    /// Whether a statement outside a transaction runs at READ COMMITTED.
    pub(crate) fn reads_committed(&self) -> bool {
        self.shared.installed.reads_committed
    }

    pub(crate) fn role_prefix(&self) -> &str {
        &self.shared.installed.role_prefix
    }

    pub(crate) async fn connection(&self) -> Result<Connection> {
        Connection::acquire(self.pool()).await
    }

    /// A transaction as the login.
    pub(crate) async fn begin_within(&self, limit: Duration) -> Result<Tx> {
        Tx::begin(self.pool(), format!("{}; {}", Mode::Write.begin(), self.statement_limits(limit))).await
    }

    /// Dropping a future does not stop its statement. These do: at the limit, or once its connection is closed.
    pub(crate) fn statement_limits(&self, limit: Duration) -> String {
        let limit = format!("set local statement_timeout = {}", limit.as_millis().clamp(1, i32::MAX as u128));
        match self.shared.installed.checks_clients {
            true => limit + "; set local client_connection_check_interval = 250",
            false => limit,
        }
    }

    pub(crate) async fn begin_as(&self, role: DbRole) -> Result<Tx> {
        self.begin_with(role, Mode::Write, &[]).await
    }

    /// The role comes first, so that policies bind even when the login is a superuser.
    pub(crate) async fn begin_with(&self, role: DbRole, mode: Mode, settings: &[(&str, &str)]) -> Result<Tx> {
        let limits = self.statement_limits(self.statement_timeout);
        let role = role.name(self.role_prefix());
        let mut statements = format!("{}; set local role {}; {limits}", mode.begin(), literal(&role));
        for (name, value) in settings {
            statements += &format!("; set local {name} = {}", literal(value));
        }
        match timeout(CALL_LIMIT, Tx::begin(self.pool(), statements)).await? {
            Err(Error::Database(error)) if has_code(&error, "42501") => Err(Error::Setup(format!(
                "this login cannot become the role {role}; connect as the login that serves, or give this one \
                 the roles with `postroom migrate --grant-to LOGIN`"
            ))),
            other => other,
        }
    }
}

impl fmt::Debug for Postroom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postroom").field("role_prefix", &self.role_prefix()).finish_non_exhaustive()
    }
}
