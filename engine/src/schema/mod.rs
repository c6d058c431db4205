//! The schema: installing it, and checking it at start.

mod isolation;
mod migration;

pub use migration::Migration;
use sqlx::PgPool;

use crate::admin::{Check, Topic};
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
    "01_context", "02_input", "03_ids", "04_messages", "05_content", "06_counts", "07_ordering", "08_store",
    "09_arrivals", "10_audit", "11_backlog_cap", "12_accept", "13_emit", "14_registry", "15_pause", "16_lease",
    "17_due", "18_complete", "19_errors", "20_fail", "21_claim", "22_actions", "23_summary", "24_listing",
    "25_access", "26_runs", "27_waves", "28_retention", "29_protect", "30_unrouted", "31_refusals"
)];

const EXPECTED: i32 = VERSIONS.len() as i32;

/// Returns the installation's role prefix, if its schema is the one that this build expects.
pub(crate) async fn check(pool: &PgPool) -> Result<String> {
    let (version, role_prefix) = installed(pool).await?;
    if version != EXPECTED {
        let fix = remedy(version);
        return Err(Error::Setup(format!(
            "the database has schema version {version}, and this build needs {EXPECTED}; {fix}"
        )));
    }
    Ok(role_prefix)
}

/// The same for a process that is running: someone may have migrated since it started.
pub(crate) async fn version_check(pool: &PgPool) -> Result<Check> {
    let (version, _) = installed(pool).await?;
    let other = (version != EXPECTED).then(|| version.to_string());
    Ok(Check::of(
        Topic::Schema,
        "The schema is up to date",
        &format!("It has version {EXPECTED}, which this build needs."),
        &format!("This build needs version {EXPECTED}, and the database has another"),
        other.as_slice(),
        &format!("To make them agree, {}.", remedy(version)),
    ))
}

fn remedy(version: i32) -> &'static str {
    if version < EXPECTED { "run `postroom migrate`" } else { "upgrade this program" }
}

/// The schema's version and role prefix.
async fn installed(pool: &PgPool) -> Result<(i32, String)> {
    let mut connection = Connection::acquire(pool).await?;
    let installed = sqlx::query_as("select version, role_prefix from postroom.installed()");
    installed.fetch_one(&mut *connection).await.map_err(|error| match server_error(&error).map(|e| e.code()) {
        Some("3F000" | "42883") => Error::Setup("this database has no Postroom schema; run `postroom migrate`".into()),
        Some("42501") => {
            Error::Setup("this login holds none of Postroom's roles; run `postroom migrate --grant-to LOGIN`".into())
        }
        _ => error.into(),
    })
}
