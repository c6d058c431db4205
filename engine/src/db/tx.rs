use std::fmt;
use std::ops::{Deref, DerefMut};

use sqlx::postgres::PgTransactionManager;
use sqlx::{AssertSqlSafe, PgConnection, PgPool, Postgres, SqlSafeStr};
use sqlx_core::transaction::TransactionManager;

use super::Connection;
use crate::Result;

/// The transaction that a handler borrows. It commits together with the message's completion, and has
/// no `commit` of its own.
///
/// Run queries on `&mut **tx`, as with any sqlx transaction.
pub struct Tx {
    connection: Connection,
    /// Whether an event was emitted, so that relays can be woken after the commit.
    pub(crate) emitted: bool,
    /// A handler may have changed the session, so the connection must not go back to the pool as it is.
    pub(crate) needs_reset: bool,
}

impl Tx {
    /// `statements` start with `BEGIN`, and travel in one round trip.
    pub(crate) async fn begin(pool: &PgPool, statements: String) -> Result<Self> {
        let mut tx = Self { connection: Connection::acquire(pool).await?, emitted: false, needs_reset: false };
        // Through sqlx's manager, so that a handler's own `begin` makes a savepoint.
        PgTransactionManager::begin(&mut tx, Some(AssertSqlSafe(statements).into_sql_str())).await?;
        Ok(tx)
    }

    pub(crate) async fn commit(mut self) -> sqlx::Result<()> {
        PgTransactionManager::commit(&mut self).await
    }

    /// Commits a transaction that has written.
    pub(crate) async fn commit_written(mut self) -> sqlx::Result<()> {
        self.note_written();
        self.commit().await
    }

    pub(crate) fn note_written(&mut self) {
        self.connection.note_written();
    }

    /// Runs statements that take no parameters, in one round trip.
    pub(crate) async fn run(&mut self, statements: String) -> sqlx::Result<()> {
        super::execute(self, statements).await
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        if self.needs_reset {
            return self.connection.close();
        }
        while PgTransactionManager::get_transaction_depth(self) > 0 {
            PgTransactionManager::start_rollback(self);
        }
    }
}

impl Deref for Tx {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.connection
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.connection
    }
}

impl fmt::Debug for Tx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tx").finish_non_exhaustive()
    }
}

/// An open transaction: your own [`sqlx::Transaction`], or a handler's [`Tx`]. A pool will not do.
///
/// ```compile_fail
/// async fn misuse(mut pool: sqlx::PgPool, event: postroom::NewEvent) {
///     postroom::emit(&mut pool, event).await;
/// }
/// ```
pub trait Transaction: DerefMut<Target = PgConnection> + Send + sealed::Sealed {}

impl Transaction for Tx {}
impl Transaction for sqlx::Transaction<'_, Postgres> {}

mod sealed {
    pub trait Sealed {
        fn note_emitted(&mut self) {}
    }

    impl Sealed for sqlx::Transaction<'_, sqlx::Postgres> {}

    impl Sealed for super::Tx {
        fn note_emitted(&mut self) {
            self.emitted = true;
        }
    }
}
