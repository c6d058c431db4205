use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, anyhow};
use postroom::Postroom;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection, PgPool};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A database that has answered once. It has no `Debug`, which would show the password.
#[derive(Clone)]
pub struct Database(PgConnectOptions);

impl Database {
    pub fn url_from_environment() -> Option<String> {
        std::env::var("DATABASE_URL").ok().filter(|url| !url.trim().is_empty())
    }

    pub async fn from_environment() -> anyhow::Result<Self> {
        let url = Self::url_from_environment()
            .context("set DATABASE_URL, such as postgres://user:password@localhost/shop")?;
        Self::reach(&url).await
    }

    /// Connects outside any pool, since a pool reports a refused connection as a time-out.
    pub async fn reach(url: &str) -> anyhow::Result<Self> {
        let url = url.trim();
        let malformed = || anyhow!("DATABASE_URL must be like postgres://user:password@localhost/shop");
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(malformed());
        }
        let options = PgConnectOptions::from_str(url).map_err(|error| anyhow!("{}: {error}", malformed()))?;
        let place = format!("cannot connect to PostgreSQL at {}:{}", options.get_host(), options.get_port());
        tokio::time::timeout(CONNECT_TIMEOUT, probe(&options))
            .await
            .map_err(|_| anyhow!("{place}: no answer"))?
            .map_err(|error| match error.as_database_error().and_then(|error| error.code()).as_deref() {
                // A prepared statement exists already, or does not exist.
                Some("42P05" | "26000") => anyhow!(
                    "{place}: a pooler mixes up prepared statements; use PgBouncer 1.21 or later with \
                     max_prepared_statements above 0, or session pooling"
                ),
                _ => anyhow!("{place}: {error}"),
            })?;
        Ok(Self(options))
    }

    /// `purpose` shows in `pg_stat_activity`.
    pub fn pool(&self, purpose: &str, connections: u32, acquire_timeout: Duration) -> PgPool {
        Postroom::pool_options()
            .max_connections(connections)
            .acquire_timeout(acquire_timeout)
            .connect_lazy_with(self.0.clone().application_name(&format!("postroom {purpose}")))
    }

    pub fn command_pool(&self) -> PgPool {
        self.pool("command", 4, CONNECT_TIMEOUT)
    }

    /// The engine, for one command. Fails if the schema is missing or of another version.
    pub async fn open(&self) -> anyhow::Result<Postroom> {
        Ok(Postroom::new(self.command_pool()).await?)
    }
}

/// Each connection gives its first statement the same name. Behind a transaction pooler that does not
/// keep those apart, one would sooner or later run another's. Here they usually collide at once.
async fn probe(options: &PgConnectOptions) -> sqlx::Result<()> {
    for _ in 0..2 {
        let mut connection = PgConnection::connect_with(options).await?;
        sqlx::query("select").execute(&mut connection).await?;
        connection.close().await?;
    }
    Ok(())
}
