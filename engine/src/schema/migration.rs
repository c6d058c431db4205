use sqlx::PgPool;

use super::VERSIONS;
use crate::db::{Mode, literal};
use crate::error::server_error;
use crate::{Error, Result, Tx};

const INSTALL: &str = include_str!("../../migrations/install.sql");
const DEFAULT_PREFIX: &str = "postroom";
const ROLES: [&str; 7] = ["app", "worker", "console", "overview", "auth", "cdc", "owner"];

/// Installs or upgrades the schema `postroom` and its roles. It is safe to repeat and to race.
///
/// The login needs `CREATEROLE`, and `CREATE` on the database. It need not be a superuser.
///
/// ```no_run
/// # async fn example(pool: sqlx::PgPool) -> postroom::Result<()> {
/// postroom::Migration::default().grant_to("shop").run(&pool).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Migration {
    role_prefix: Option<String>,
    grant_to: Option<String>,
    adopt_roles: bool,
}

impl Migration {
    /// Names the roles `<prefix>_app` and so on. Roles belong to the whole cluster, so each database in
    /// it needs a prefix of its own. The default is the one already installed, or else `postroom`.
    pub fn role_prefix(mut self, prefix: &str) -> Result<Self> {
        let plain = prefix.starts_with(|c: char| c.is_ascii_lowercase())
            && prefix.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        if !plain || prefix.len() > 50 || prefix == "pg" || prefix.starts_with("pg_") {
            return Err(Error::invalid(
                "role_prefix",
                "must be up to 50 of a-z, 0-9 and _, starting with a letter and not with pg_",
            ));
        }
        self.role_prefix = Some(prefix.into());
        Ok(self)
    }

    /// The login that the application uses, which is given the runtime roles. The default is the caller.
    pub fn grant_to(mut self, login: impl Into<String>) -> Self {
        self.grant_to = Some(login.into());
        self
    }

    /// Uses roles that another database or login holds already. Their holders can then reach this
    /// database's messages too.
    pub fn adopt_roles(mut self, adopt: bool) -> Self {
        self.adopt_roles = adopt;
        self
    }

    /// The whole migration as one SQL statement, for another migration tool. It applies only the
    /// versions that the database lacks.
    pub fn sql(&self) -> String {
        let prefix = self.role_prefix.as_deref().unwrap_or(DEFAULT_PREFIX);
        // Escaped, so that no login's name can end the dollar quote around it.
        let login =
            self.grant_to.as_deref().map_or("current_user".into(), |login| literal(login).replace('$', r"\044"));
        let latest = VERSIONS.len();

        let mut steps = String::new();
        for (version, files) in (1..).zip(VERSIONS) {
            steps += &format!(
                "if not exists (select from postroom.migration where version = {version}) then\n\
                 execute $version$\n{}$version$;\n\
                 insert into postroom.migration (version) values ({version});\n\
                 end if;\n",
                files.join("\n"),
            );
        }
        format!(
            "do $postroom$\n\
             declare\n    \
                 prefix constant text := '{prefix}';\n    \
                 login constant text := {login};\n    \
                 adopt constant boolean := {};\n    \
                 caller_role constant text := current_setting('role');\n    \
                 caller_path constant text := current_setting('search_path');\n\
             begin\n\
             set local search_path = pg_catalog, pg_temp;\n\n\
             {}\n\
             if exists (select from postroom.migration where version > {latest}) then\n    \
                 raise 'the database has a newer Postroom schema than version {latest}; upgrade this program';\n\
             end if;\n\n\
             {}\n\
             perform set_config('role', caller_role, true), set_config('search_path', caller_path, true);\n\
             end\n\
             $postroom$;\n",
            self.adopt_roles,
            with_prefix(INSTALL, prefix),
            with_prefix(&steps, prefix),
        )
    }

    /// Migrates in one transaction, and returns the versions that it applied.
    pub async fn run(&self, pool: &PgPool) -> Result<Vec<i32>> {
        let mut tx = Tx::begin(pool, Mode::Write.begin()).await?;
        let owner: Option<String> =
            sqlx::query_scalar("select pg_get_userbyid(nspowner)::text from pg_namespace where nspname = 'postroom'")
                .fetch_optional(&mut *tx)
                .await?;
        let migration = match owner.as_deref().and_then(|owner| owner.strip_suffix("_owner")) {
            Some(installed) if self.role_prefix.is_none() => self.clone().role_prefix(installed)?,
            _ => self.clone(),
        };

        tx.run(migration.sql()).await.map_err(|error| match server_error(&error) {
            Some(refusal) if matches!(refusal.code(), "P0001" | "42501") => Error::Setup(refusal.message().into()),
            _ => error.into(),
        })?;

        tx.run(format!("set local role {}_owner", migration.role_prefix.as_deref().unwrap_or(DEFAULT_PREFIX))).await?;
        let applied = sqlx::query_scalar("select version from postroom.migration where applied_at = now() order by 1")
            .fetch_all(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(applied)
    }
}

/// Renames the roles in one pass, so that a prefix is never itself renamed.
fn with_prefix(sql: &str, prefix: &str) -> String {
    let mut pieces = sql.split("postroom_");
    let mut renamed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let word = piece.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        renamed += if ROLES.contains(&word) { prefix } else { DEFAULT_PREFIX };
        renamed += "_";
        renamed += piece;
    }
    renamed
}
