use std::env;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgPool};
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::PrivatePostgres;
use crate::admin::{Channel, Principal, Rights};
use crate::db::execute;
use crate::{Error, Migration, Postroom, Result};

static CLUSTER: OnceCell<PrivatePostgres> = OnceCell::const_new();

/// A database of its own for one test, owned by a login that is no superuser.
///
/// It lives in one [`PrivatePostgres`] that the process's tests share. If `DATABASE_URL` is set, it is
/// made in that cluster instead, and dropped again with its roles; that URL must name a superuser.
#[derive(Debug)]
pub struct TestDatabase {
    /// Of the database, of its login, and as the prefix of its roles.
    name: String,
    cluster: PgConnectOptions,
    url: String,
    superuser_url: String,
    pool: PgPool,
}

impl TestDatabase {
    /// A database with Postroom's schema.
    pub async fn create() -> Result<Self> {
        let database = Self::empty().await?;
        Migration::default().role_prefix(&database.name)?.run(&database.pool).await?;
        Ok(database)
    }

    /// A database with nothing in it. Migrate it with its [`role_prefix`](Self::role_prefix).
    pub async fn empty() -> Result<Self> {
        let cluster: PgConnectOptions = match env::var("DATABASE_URL") {
            Ok(url) => url.parse()?,
            Err(_) => CLUSTER.get_or_try_init(PrivatePostgres::start).await?.url().parse()?,
        };
        let name = format!("test_{}", &Uuid::new_v4().simple().to_string()[..12]);
        let password = Uuid::new_v4().simple().to_string();

        let mut connection = cluster.connect().await?;
        if !sqlx::query_scalar::<_, bool>("select current_setting('is_superuser')::boolean")
            .fetch_one(&mut connection)
            .await?
        {
            return Err(Error::Setup(
                "tests make their own databases, so DATABASE_URL must name a superuser; unset it to use a private PostgreSQL".into(),
            ));
        }
        execute(&mut connection, format!("create role {name} login createrole password '{password}'")).await?;
        execute(&mut connection, format!("create database {name} owner {name} encoding 'UTF8' template template0"))
            .await?;
        connection.close().await?;

        let superuser = cluster.clone().database(&name);
        let login = superuser.clone().username(&name).password(&password);
        let (url, superuser_url) = (url_of(&login), url_of(&superuser));
        Ok(Self { pool: Postroom::pool_options().connect_lazy_with(login), name, cluster, url, superuser_url })
    }

    /// The URL of its owner.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL of the cluster's superuser, in this database.
    pub fn superuser_url(&self) -> &str {
        &self.superuser_url
    }

    /// A pool of its owner's connections.
    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    /// A handle on that pool.
    pub async fn postroom(&self) -> Result<Postroom> {
        Postroom::new(self.pool.clone()).await
    }

    /// Makes a narrow login with these rights, named as [`role`](Self::role) names it, and returns its URL. Grant it
    /// your own tables yourself.
    pub async fn narrow_url(&self, suffix: &str, rights: &Rights) -> Result<String> {
        let (login, password) = (self.role(suffix), Uuid::new_v4().simple().to_string());
        let create = format!("create role \"{}\" login password '{password}'", login.replace('"', "\"\""));
        execute(&mut *self.pool.acquire().await?, create).await?;
        let admin = self.postroom().await?.admin(Principal::trusted("test", Channel::Library));
        admin.grant_login(&login, rights, None).await?;
        Ok(url_of(&self.cluster.clone().database(&self.name).username(&login).password(&password)))
    }

    /// The prefix of its roles.
    pub fn role_prefix(&self) -> &str {
        &self.name
    }

    /// The full name of a role, such as `console`. Name your own roles this way to have them dropped too.
    pub fn role(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.name)
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        if CLUSTER.initialized() {
            return;
        }
        let (cluster, name) = (self.cluster.clone(), self.name.clone());
        // On a thread of its own, since the test's runtime cannot be blocked on from inside.
        let cleanup = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(remove(cluster, name))
        });
        if let Ok(Err(error)) = cleanup.join() {
            eprintln!("could not drop the test database {}: {error}", self.name);
        }
    }
}

async fn remove(cluster: PgConnectOptions, name: String) -> sqlx::Result<()> {
    let mut connection = cluster.connect().await?;
    execute(&mut connection, format!("drop database {name} with (force)")).await?;
    let roles: String = sqlx::query_scalar(
        "select string_agg(quote_ident(rolname), ', ' order by rolname desc) from pg_roles where starts_with(rolname, $1)",
    )
        .bind(&name)
        .fetch_one(&mut connection)
        .await?;
    execute(&mut connection, format!("drop role {roles}")).await
}

/// Without sqlx's own parameters, which other clients refuse.
fn url_of(options: &PgConnectOptions) -> String {
    let mut url = options.to_url_lossy();
    url.set_query(None);
    url.into()
}
