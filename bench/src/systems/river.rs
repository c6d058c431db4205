//! River, which runs as the Go program in `river/`.

use anyhow::{Result, ensure};
use tokio::process::Command;

use crate::stage::{Database, Stage};

fn river(stage: &Stage, db: &Database, mode: &str) -> Command {
    let mut command = Command::new(stage.options.programs.join("river"));
    command.args([mode, &db.url, &stage.options.messages.to_string(), &stage.options.concurrency.to_string()]);
    command.kill_on_drop(true);
    command
}

pub async fn handle(stage: &Stage, db: &Database) -> Result<f64> {
    ensure!(river(stage, db, "fill").status().await?.success(), "River could not fill its queue");
    db.sql("vacuum analyze").await?;
    let _worker = river(stage, db, "work").spawn()?;
    db.rate_of_effects(stage.options.messages).await
}

pub async fn enqueue(stage: &Stage, db: &Database) -> Result<f64> {
    let output = river(stage, db, "enqueue").output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}
