use std::ops::{Deref, DerefMut};
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{PgConnection, PgPool, Postgres};

use crate::Result;

const RETURN_LIMIT: Duration = Duration::from_secs(2);

/// A pooled connection that never costs the pool a place.
///
/// sqlx pings a connection on its way back, with no time limit. One that is stuck in a query, or on a
/// path that swallows bytes, would hold its place for ever. This one is closed instead.
pub(crate) struct Connection(PoolConnection<Postgres>);

impl Connection {
    pub async fn acquire(pool: &PgPool) -> Result<Self> {
        Ok(Self(pool.acquire().await?))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let returning = self.0.return_to_pool();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(tokio::time::timeout(RETURN_LIMIT, returning));
        }
    }
}

impl Deref for Connection {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.0
    }
}

impl DerefMut for Connection {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.0
    }
}
