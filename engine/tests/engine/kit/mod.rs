//! What the tests share.

mod child;
mod proxy;
mod sink;

use std::time::Duration;

pub use anyhow::Result;
pub use child::Child;
use postroom::admin::{Admin, Channel, Grant, Principal, Role, Scope, Summary, TenantAdmin};
use postroom::testing::{Probe, TestDatabase};
use postroom::{
    Consumer, Envelope, Failure, Id, NewEvent, NewReceipt, Payload, Policy, Postroom, State, Tenant, Tx, Worker,
};
pub use proxy::Proxy;
pub use sink::Sink;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, FromRow, PgPool, Postgres};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A migrated database with a table `effects`, which has no unique key, so that a double effect shows.
pub struct World {
    pub db: TestDatabase,
    pub postroom: Postroom,
}

impl World {
    pub async fn new() -> Result<Self> {
        let db = TestDatabase::create().await?;
        let world = Self { postroom: db.postroom().await?, db };
        world.sql("create table effects (n bigserial, tenant text, message_id text, receipt uuid)").await?;
        Ok(world)
    }

    pub fn pool(&self) -> &PgPool {
        self.db.pool()
    }

    /// A second handle with its own pool, as another process would have.
    pub async fn other_process(&self) -> Result<Postroom> {
        Ok(Postroom::connect(self.db.url()).await?)
    }

    pub async fn sql(&self, statements: impl Into<String>) -> sqlx::Result<()> {
        sqlx::raw_sql(AssertSqlSafe(statements.into())).execute(self.pool()).await.map(drop)
    }

    pub async fn as_superuser(&self, statements: impl Into<String>) -> sqlx::Result<()> {
        let pool = PgPool::connect(self.db.superuser_url()).await?;
        sqlx::raw_sql(AssertSqlSafe(statements.into())).execute(&pool).await.map(drop)
    }

    pub async fn column<T>(&self, query: impl Into<String>) -> sqlx::Result<Vec<T>>
    where
        (T,): for<'row> FromRow<'row, PgRow>,
        T: Send + Unpin,
    {
        sqlx::query_scalar(AssertSqlSafe(query.into())).fetch_all(self.pool()).await
    }

    pub async fn value<T>(&self, query: impl Into<String>) -> sqlx::Result<T>
    where
        (T,): for<'row> FromRow<'row, PgRow>,
        T: Send + Unpin,
    {
        sqlx::query_scalar(AssertSqlSafe(query.into())).fetch_one(self.pool()).await
    }

    pub async fn count(&self, from: &str) -> sqlx::Result<i64> {
        self.value(format!("select count(*) from {from}")).await
    }

    /// The message ids that have left an effect, in the order in which they did.
    pub async fn effects(&self) -> sqlx::Result<Vec<String>> {
        self.column("select message_id from effects order by n").await
    }

    /// A transaction as one of Postroom's roles, with a tenant set if one is given.
    pub async fn begin_as(
        &self,
        role: &str,
        tenant: Option<&str>,
    ) -> sqlx::Result<sqlx::Transaction<'static, Postgres>> {
        let mut tx = self.pool().begin().await?;
        let context = sqlx::query("select set_config('role', $1, true), set_config('postroom.tenant', $2, true)");
        context.bind(self.db.role(role)).bind(tenant).execute(&mut *tx).await?;
        Ok(tx)
    }

    pub async fn accept(&self, tenant: &str, message_id: &str) -> Result<Id> {
        Ok(self.postroom.accept(receipt!(tenant, message_id).build()?).await?.id)
    }

    pub async fn accept_keyed(&self, message_id: &str, key: &str) -> Result<Id> {
        Ok(self.postroom.accept(receipt!("acme", message_id).ordering_key(key).build()?).await?.id)
    }

    /// Accepts `m1` to `m<count>` through SQL, taking the tenants in turn.
    pub async fn accept_many(&self, tenants: &[&str], count: usize) -> Result<()> {
        let accept = sqlx::query(
            "select postroom.accept($1[n % cardinality($1) + 1], 'shop', 'billing', 'm' || n, 'paid', '{}')
             from generate_series(1, $2) n",
        );
        accept.bind(tenants).bind(count as i32).execute(self.pool()).await?;
        Ok(())
    }

    pub async fn emit(&self, event: NewEvent) -> Result<Id> {
        let mut tx = self.pool().begin().await?;
        let id = postroom::emit(&mut tx, event).await?;
        tx.commit().await?;
        Ok(id)
    }

    pub fn worker(&self, consumer: Consumer) -> Worker {
        self.postroom.worker().consumer(consumer).poll_interval(Duration::from_millis(20))
    }

    /// Completes everything that is due.
    pub async fn work(&self) -> Result<usize> {
        Ok(self.worker(billing()).run_once().await?)
    }

    /// Makes everything that is due DEAD.
    pub async fn kill_all(&self) -> Result<usize> {
        Ok(self.worker(Consumer::new("billing").on_any(refuse)).build("bad-build").run_once().await?)
    }

    pub async fn dead(&self, tenant: &str, message_id: &str) -> Result<Summary> {
        let id = self.accept(tenant, message_id).await?;
        self.kill_all().await?;
        Ok(self.tenant(tenant).get(id).await?)
    }

    pub async fn completed(&self, tenant: &str, message_id: &str) -> Result<Summary> {
        let id = self.accept(tenant, message_id).await?;
        self.work().await?;
        Ok(self.tenant(tenant).get(id).await?)
    }

    pub fn admin(&self) -> Admin {
        self.postroom.admin(Principal::trusted("root", Channel::Library))
    }

    pub fn admin_with(&self, name: &str, role: Role, tenants: &[&str]) -> Admin {
        let grants = tenants.iter().map(|name| Grant { scope: Scope::Tenant(tenant(name)), role }).collect();
        self.postroom.admin(Principal { name: name.into(), channel: Channel::Console, credential: None, grants })
    }

    pub fn tenant(&self, name: &str) -> TenantAdmin {
        self.admin().for_tenant(&tenant(name)).expect("root sees every tenant")
    }

    /// One of acme's messages.
    pub async fn get(&self, id: Id) -> Result<Summary> {
        Ok(self.tenant("acme").get(id).await?)
    }

    pub fn probe(&self, name: &str) -> Probe {
        Probe::new(&self.postroom, tenant(name)).timeout(PATIENCE)
    }

    /// Waits for one of acme's messages.
    pub async fn wait_for(&self, id: Id, state: State) -> Result<()> {
        Ok(self.probe("acme").wait_for(id, state).await?)
    }

    pub async fn wait_until_drained(&self) -> Result<()> {
        until("all work has ended", async || Ok(self.count("postroom.work").await? == 0)).await
    }

    pub async fn assert_counts_are_exact(&self) -> Result<()> {
        let wrong: Vec<String> = self
            .column(
                "select format('%s %s %s %s: counted %s, really %s', tenant, kind, queue, state, counted, really)
                 from (
                     select tenant, kind, queue, upper(key) as state, value::bigint as counted
                     from postroom.counts c, jsonb_each_text(to_jsonb(c) - '{tenant,kind,queue}'::text[])
                 ) c
                 full join (select tenant, kind, queue, state, count(*) as really from postroom.status group by 1, 2, 3, 4) s
                     using (tenant, kind, queue, state)
                 where coalesce(counted, 0) <> coalesce(really, 0)",
            )
            .await?;
        assert_eq!(wrong, [""; 0]);
        Ok(())
    }
}

/// A receipt's builder, from `shop` to `billing`, of type `paid`.
macro_rules! receipt {
    ($tenant:expr, $message_id:expr) => {
        $crate::kit::receipt!($tenant, $message_id, "{}")
    };
    ($tenant:expr, $message_id:expr, $body:expr) => {
        postroom::NewReceipt::builder()
            .tenant($tenant)
            .source("shop")
            .consumer("billing")
            .message_id($message_id)
            .event_type("paid")
            .payload(postroom::Payload::raw_json($body))
    };
}

/// An event's builder, about an order, with no tenant yet.
macro_rules! event {
    ($order:expr) => {
        $crate::kit::event!($order, "{}")
    };
    ($order:expr, $body:expr) => {
        postroom::NewEvent::builder()
            .aggregate_type("order")
            .aggregate_id($order)
            .event_type("shipped")
            .payload(postroom::Payload::raw_json($body))
    };
}

pub(crate) use {event, receipt};

pub fn receipt_of(source: &str, consumer: &str, event_type: &str) -> postroom::Result<NewReceipt> {
    let receipt = NewReceipt::builder().tenant("acme").source(source).consumer(consumer).message_id("m1");
    receipt.event_type(event_type).payload(Payload::raw_json("{}")).build()
}

pub fn tenant(name: &str) -> Tenant {
    name.parse().expect("a valid tenant")
}

pub async fn record(tx: &mut Tx, message: Envelope) -> Result<(), Failure> {
    let insert = sqlx::query("insert into effects (tenant, message_id, receipt) values ($1, $2, $3)");
    insert.bind(&message.tenant).bind(&message.message_id).bind(message.id).execute(&mut **tx).await?;
    Ok(())
}

pub async fn refuse(_: &mut Tx, message: Envelope) -> Result<(), Failure> {
    Err(Failure::permanent(format!("card \"secret-{}\" was declined with code 51", message.message_id)))
}

pub fn billing() -> Consumer {
    Consumer::new("billing").on_any(record)
}

/// Retries at once.
pub fn eager() -> Policy {
    Policy { first_backoff: Duration::ZERO, ..Policy::default() }
}

pub fn one_attempt() -> Policy {
    Policy { max_attempts: 1, ..Policy::default() }
}

/// Whether the longer forms of the tests were asked for.
pub fn full() -> bool {
    std::env::var_os("POSTROOM_TEST_FULL").is_some()
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let wait = async {
        while !holds().await? {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| anyhow::bail!("gave up waiting until {what}"))
}

pub fn sqlstate<T>(result: sqlx::Result<T>) -> String {
    match result {
        Ok(_) => "no error".into(),
        Err(error) => error.as_database_error().and_then(|error| error.code()).map_or(error.to_string(), Into::into),
    }
}

/// The field that an `Invalid` error names.
pub fn field_of<T>(result: postroom::Result<T>) -> String {
    match result {
        Err(postroom::Error::Invalid { field, .. }) => field,
        Err(other) => format!("another error: {other}"),
        Ok(_) => "no error".into(),
    }
}

/// The text of a `Refused`, `Forbidden` or `Setup` error.
pub fn refusal<T>(result: postroom::Result<T>) -> String {
    use postroom::Error::{Forbidden, Refused, Setup};
    match result {
        Err(Refused(text) | Forbidden(text) | Setup(text)) => text,
        Err(other) => panic!("expected a refusal, and got: {other}"),
        Ok(_) => panic!("expected a refusal, and it succeeded"),
    }
}

#[track_caller]
pub fn assert_says(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{:?} does not contain {part:?}", text.as_ref());
}
