use std::fs::File;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use postroom::Postroom;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TLS_MODE: [&str; 2] = ["sslmode", "ssl-mode"];
const TLS_FILES: [&str; 7] = ["sslrootcert", "ssl-root-cert", "ssl-ca", "sslcert", "ssl-cert", "sslkey", "ssl-key"];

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
        let options = parse(url)?;
        let place = format!("cannot connect to PostgreSQL at {}:{}", options.get_host(), options.get_port());
        tokio::time::timeout(CONNECT_TIMEOUT, probe(&options))
            .await
            .map_err(|_| anyhow!("{place}: no answer"))?
            .map_err(|error| anyhow!("{place}: {}", explain(&error)))?;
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

fn parse(url: &str) -> anyhow::Result<PgConnectOptions> {
    const FORM: &str = "DATABASE_URL must be like postgres://user:password@localhost/shop";
    let url = Url::parse(url.trim()).context(FORM)?;
    ensure!(matches!(url.scheme(), "postgres" | "postgresql") && url.has_authority(), FORM);

    for (name, value) in url.query_pairs() {
        if TLS_FILES.contains(&&*name) {
            File::open(&*value).with_context(|| format!("DATABASE_URL: {name}: cannot read {value}"))?;
        } else if ["ssl", "tls"].iter().any(|word| name.to_lowercase().contains(word)) {
            // sqlx skips what it does not know, so a slip here would go on without checking the server.
            // Other unknown parameters pass, since the URL is often shared with other programs.
            ensure!(
                TLS_MODE.contains(&&*name),
                "DATABASE_URL: {name} is unknown; for TLS use sslmode, sslrootcert, sslcert and sslkey"
            );
        }
    }
    PgConnectOptions::from_url(&url).map_err(|error| anyhow!("DATABASE_URL: {}", anyhow!(error).root_cause()))
}

fn explain(error: &sqlx::Error) -> String {
    match error {
        // A prepared statement exists already, or does not exist.
        sqlx::Error::Database(refusal) if matches!(refusal.code().as_deref(), Some("42P05" | "26000")) => {
            "a pooler mixes up prepared statements; use PgBouncer 1.21 or later with max_prepared_statements \
             above 0, or session pooling"
                .into()
        }
        sqlx::Error::Database(refusal) => refusal.message().into(),
        sqlx::Error::Io(cause) => match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => format!(
                "{cause}; in DATABASE_URL, sslrootcert must name the authority that signed the server's \
                 certificate, and the host must be one that it lists"
            ),
            _ => cause.to_string(),
        },
        _ => error.to_string(),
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
