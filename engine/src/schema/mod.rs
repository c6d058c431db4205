//! The schema: installing it, and checking it at start.

mod isolation;
mod migration;

pub use migration::Migration;
use sqlx::PgPool;

use crate::db::Connection;
use crate::error::server_error;
use crate::{Error, Result};

macro_rules! files {
    ($version:literal: $($subject:literal),+) => {
        &[$(include_str!(concat!("../../migrations/", $version, "/", $subject, ".sql"))),+]
    };
}

/// Each version's files, in the order in which they run.
const VERSIONS: &[&[&str]] = &[files!("0001":
    "context", "input", "messages", "content", "counts", "ordering", "store", "arrivals", "audit",
    "backlog_cap", "accept", "emit", "registry", "pause", "lease", "due", "complete", "fail", "claim",
    "actions", "summary", "access", "runs", "waves", "retention", "listing", "protect", "ingress"
)];

/// Returns the installation's role prefix, if its schema is the one that this build expects.
pub(crate) async fn check(pool: &PgPool) -> Result<String> {
    let mut connection = Connection::acquire(pool).await?;
    let installed = sqlx::query_as("select version, role_prefix from postroom.installed()");
    let (version, role_prefix): (i32, String) =
        installed.fetch_one(&mut *connection).await.map_err(|error| match server_error(&error).map(|e| e.code()) {
            Some("3F000" | "42883") => {
                Error::Setup("this database has no Postroom schema; run `postroom migrate`".into())
            }
            Some("42501") => Error::Setup(
                "this login holds none of Postroom's roles; run `postroom migrate --grant-to LOGIN`".into(),
            ),
            _ => error.into(),
        })?;

    let expected = VERSIONS.len() as i32;
    if version != expected {
        let fix = if version < expected { "run `postroom migrate`" } else { "upgrade this program" };
        return Err(Error::Setup(format!(
            "the database has schema version {version}, and this build needs {expected}; {fix}"
        )));
    }
    Ok(role_prefix)
}
