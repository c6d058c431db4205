use anyhow::{Context, ensure};
use postroom::admin::{Channel, Principal, TenantQuery};
use postroom::testing::PrivatePostgres;
use postroom::{Migration, Postroom, SecretKey, Tenant};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};

use super::sales::TENANTS;
use super::secret;
use crate::database::Database;

const QUEUES: [&str; 7] = ["orders", "payments", "stock", "default", "warehouse", "customers", "alert:slack"];

/// The demo's database, migrated and holding the shops' tables.
pub struct Site {
    pub database: Database,
    /// An earlier demo has played its story here.
    pub has_history: bool,
    pub private_url: Option<String>,
    _cluster: Option<PrivatePostgres>,
}

impl Site {
    pub async fn prepare() -> anyhow::Result<Self> {
        let (url, cluster) = match Database::url_from_environment() {
            Some(url) => (url, None),
            None => {
                eprintln!("Starting a private PostgreSQL...");
                let cluster = PrivatePostgres::start().await?;
                (create_database(&cluster).await?, Some(cluster))
            }
        };
        let mut database = Database::reach(&url).await?;
        database.secret_key.get_or_insert_with(SecretKey::generate);
        let pool = database.command_pool();

        let (installed, has_shops, oid): (bool, bool, i64) = sqlx::query_as(
            "select to_regnamespace('postroom') is not null, to_regnamespace('postroom_demo') is not null, oid::bigint
             from pg_database where datname = current_database()",
        )
        .fetch_one(&pool)
        .await?;
        let has_history = installed && holds_demo_messages(&pool, has_shops).await?;
        if !installed {
            // Roles belong to the cluster: leave the usual names to the real installation.
            let prefix = if cluster.is_some() { "postroom".into() } else { format!("postroom_demo_{oid}") };
            Migration::default().role_prefix(&prefix)?.run(&pool).await?;
        }
        if !has_shops {
            sqlx::raw_sql(include_str!("shop.sql")).execute(&pool).await.context("cannot create the shops' tables")?;
        }
        pool.close().await;
        Ok(Self { database, has_history, private_url: cluster.is_some().then_some(url), _cluster: cluster })
    }
}

/// Makes a database and a login that is no superuser, as a managed service would.
async fn create_database(cluster: &PrivatePostgres) -> anyhow::Result<String> {
    let password = secret();
    let mut superuser = PgConnection::connect(cluster.url()).await?;
    sqlx::raw_sql(AssertSqlSafe(format!("create role shop login createrole password '{password}'")))
        .execute(&mut superuser)
        .await?;
    sqlx::raw_sql("create database shop owner shop").execute(&mut superuser).await?;
    superuser.close().await?;
    Ok(format!("postgres://shop:{password}@127.0.0.1:{}/shop", cluster.port()))
}

/// Fails if the database holds any message that is not a demo's.
async fn holds_demo_messages(pool: &PgPool, has_shops: bool) -> anyhow::Result<bool> {
    let admin = Postroom::new(pool.clone()).await?.admin(Principal::trusted("demo", Channel::Library));
    let tenants = admin.tenants(&TenantQuery::default().limit(200).offset(0)).await?.items;
    let queues = admin.counts().await?;
    let only_ours = tenants.iter().all(|row| TENANTS.contains(&row.tenant.as_str()) || row.tenant == Tenant::global())
        && queues.iter().all(|row| QUEUES.contains(&row.queue.name()));
    let is_empty = queues.iter().all(|row| postroom::State::ALL.into_iter().all(|state| row.counts.of(state) == 0));
    ensure!(
        is_empty || (has_shops && only_ours),
        "this database holds real receipts or events, and the demo will not mix its own in; \
         unset DATABASE_URL, or point it at an empty database"
    );
    Ok(!is_empty)
}
