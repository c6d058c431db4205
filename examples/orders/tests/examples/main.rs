//! Runs each example against a real PostgreSQL.

mod manual;
mod node;
mod orders;
mod python;

use std::path::{Path, PathBuf};

use postroom::testing::TestDatabase;
use tokio::process::Command;

fn folder(example: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(example)
}

fn command(db: &TestDatabase, example: &str, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(arguments).current_dir(folder(example)).env("DATABASE_URL", db.url()).kill_on_drop(true);
    command
}

/// Its standard output, if it succeeds.
async fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().await?;
    anyhow::ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
