use std::fs::File;

use anyhow::{Result, ensure};
use postroom::testing::TestDatabase;
use tempfile::TempDir;
use tokio::process::{Child, Command};

/// A `postroom serve` process with a database of its own.
pub struct Node {
    process: Option<Child>,
    pub database: TestDatabase,
    folder: TempDir,
}

impl Node {
    pub async fn new(config: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("postroom.toml"), config)?;
        Ok(Self { process: None, database: TestDatabase::create().await?, folder })
    }

    /// Kills the process with SIGKILL, if there is one, and starts another.
    pub async fn restart(&mut self) -> Result<()> {
        if let Some(mut process) = self.process.take() {
            process.kill().await?;
        }
        let log = File::options().create(true).append(true).open(self.folder.path().join("log"))?;
        let binary = std::env::var_os("POSTROOM_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_postroom").into());
        let process = Command::new(binary)
            .args(["serve", "--config", "postroom.toml", "--listen", "127.0.0.1:0"])
            .current_dir(self.folder.path())
            .env("DATABASE_URL", self.database.url())
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stdout(log.try_clone()?)
            .stderr(log)
            .kill_on_drop(true)
            .spawn()?;
        self.process = Some(process);
        Ok(())
    }

    pub fn check_alive(&mut self) -> Result<()> {
        let status = self.process.as_mut().map(Child::try_wait).transpose()?.flatten();
        ensure!(status.is_none(), "postroom exited by itself:\n{}", self.log());
        Ok(())
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }
}
