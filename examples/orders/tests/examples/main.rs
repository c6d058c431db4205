//! Runs each example against a real PostgreSQL.

mod manual;
mod node;
mod orders;
mod python;

use std::path::{Path, PathBuf};

use postroom::admin::Rights;
use postroom::testing::TestDatabase;
use tokio::process::Command;

fn folder(example: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(example)
}

/// A narrow login with a schema of its own, as in the examples' README. Returns its URL.
async fn narrow_login(db: &TestDatabase, rights: Rights) -> anyhow::Result<String> {
    let (url, login) = (db.narrow_url("example", &rights).await?, db.role("example"));
    let schema = format!("create schema {login}; grant usage, create on schema {login} to {login}");
    sqlx::raw_sql(sqlx::AssertSqlSafe(schema)).execute(db.pool()).await?;
    Ok(url)
}

fn command(url: &str, example: &str, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(arguments).current_dir(folder(example)).env("DATABASE_URL", url).kill_on_drop(true);
    command
}

/// Its standard output, if it succeeds.
async fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().await?;
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
