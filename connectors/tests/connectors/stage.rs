//! A database, sources that feed it, and a view of what they stored.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use postroom::Postroom;
use postroom::admin::{Admin, Channel, Paging, Principal};
use postroom::ingress::Unrouted;
use postroom::testing::TestDatabase;
use postroom_connectors::{IngressLimits, Sources};
use sqlx::PgPool;
use sqlx::types::Json;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

pub struct Stage {
    pub postroom: Postroom,
    /// A superuser's, which no policy hides anything from.
    pub observer: PgPool,
    _database: Option<TestDatabase>,
}

#[derive(Debug, sqlx::FromRow)]
pub struct Receipt {
    pub tenant: String,
    pub consumer: String,
    pub message_id: String,
    pub event_type: String,
    pub content_type: String,
    pub ordering_key: Option<String>,
    pub correlation_id: Option<String>,
    pub traceparent: Option<String>,
    pub headers: Json<BTreeMap<String, String>>,
    pub body: Vec<u8>,
}

pub struct Serving {
    pub address: SocketAddr,
    shutdown: DropGuard,
    sources: JoinHandle<()>,
}

impl Stage {
    pub async fn new() -> Result<Self> {
        let database = TestDatabase::create().await?;
        let mut stage = Self::on(database.url(), database.superuser_url()).await?;
        stage._database = Some(database);
        Ok(stage)
    }

    pub async fn on(url: &str, superuser_url: &str) -> Result<Self> {
        let _ = tracing_subscriber::fmt()
            .with_ansi(false)
            .with_test_writer()
            .with_max_level(tracing::Level::INFO)
            .try_init();
        Ok(Self {
            postroom: Postroom::connect(url).await?,
            observer: PgPool::connect(superuser_url).await?,
            _database: None,
        })
    }

    pub fn admin(&self) -> Admin {
        self.postroom.admin(Principal::trusted("tester", Channel::Library))
    }

    /// Runs the source that `table` describes, named `test`.
    pub async fn serve(&self, table: &str) -> Result<Serving> {
        self.serve_with(table, IngressLimits::default()).await
    }

    pub async fn serve_with(&self, table: &str, limits: IngressLimits) -> Result<Serving> {
        self.serve_as("test", table, limits).await
    }

    pub async fn serve_as(&self, name: &str, table: &str, limits: IngressLimits) -> Result<Serving> {
        let config = toml::from_str(&format!("name = '{name}'\n{table}"))?;
        let sources = Sources::new(&self.postroom, vec![config], limits).await?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let shutdown = CancellationToken::new();
        let server = axum::serve(listener, sources.router());
        tokio::spawn(shutdown.clone().run_until_cancelled_owned(server.into_future()));
        Ok(Serving { address, sources: tokio::spawn(sources.run(shutdown.clone())), shutdown: shutdown.drop_guard() })
    }

    /// Oldest first.
    pub async fn receipts(&self) -> Result<Vec<Receipt>> {
        let query = sqlx::query_as(
            "select tenant, queue as consumer, message_id, event_type, content_type, ordering_key, correlation_id,
                    traceparent, coalesce(headers, '{}') as headers, body
             from postroom.envelope where kind = 'receipt' order by id",
        );
        Ok(query.fetch_all(&self.observer).await?)
    }

    pub async fn unrouted(&self) -> Result<Vec<Unrouted>> {
        Ok(self.admin().unrouted(Paging::default()).await?.items)
    }

    /// Makes every accept wait, until the returned transaction ends.
    pub async fn block_accepts(&self) -> Result<sqlx::PgTransaction<'static>> {
        let mut tx = self.observer.begin().await?;
        let lock = sqlx::query("lock table postroom.envelope, postroom.held in share mode");
        lock.execute(&mut *tx).await?;
        Ok(tx)
    }

    /// Waits for an accept to be held up by [`block_accepts`](Self::block_accepts).
    pub async fn blocked_backend(&self) -> Result<i32> {
        until("an accept to block", async || {
            let waiting = sqlx::query_scalar(
                "select pid from pg_stat_activity
                 where datname = current_database() and wait_event_type = 'Lock'",
            );
            Ok(waiting.fetch_optional(&self.observer).await?)
        })
        .await
    }

    /// Cuts the connection of a blocked accept, so that it never commits.
    pub async fn cut_blocked_accept(&self) -> Result<()> {
        let terminate = sqlx::query("select pg_terminate_backend($1, 30000)");
        let backend = self.blocked_backend().await?;
        terminate.bind(backend).execute(&self.observer).await?;
        Ok(())
    }
}

impl Serving {
    pub async fn stop(self) -> Result<()> {
        drop(self.shutdown);
        Ok(self.sources.await?)
    }
}

/// Polls until `check` gives something.
pub async fn until<T>(what: &str, check: impl AsyncFn() -> Result<Option<T>>) -> Result<T> {
    let polling = async {
        loop {
            if let Some(found) = check().await? {
                return Ok(found);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let waiting = tokio::time::timeout(Duration::from_secs(120), polling);
    waiting.await.with_context(|| format!("gave up waiting for {what}"))?
}
