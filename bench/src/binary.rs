//! The real `postroom` program.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::stage::{Database, Stage};

pub const EMAIL: &str = "admin@example.com";
pub const PASSWORD: &str = "a password for the benchmark";

pub const SECRET_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

pub struct Server {
    pub url: String,
    process: Child,
}

fn postroom(stage: &Stage, db: &Database) -> Command {
    let mut command = Command::new(stage.options.programs.join("postroom"));
    command.env("DATABASE_URL", &db.url).env("RUST_LOG", "error").stdout(Stdio::null()).kill_on_drop(true);
    command.env("POSTROOM_SECRET_KEY", SECRET_KEY);
    command
}

pub fn free_port() -> Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

impl Server {
    pub async fn start(stage: &Stage, db: &Database, config: &str) -> Result<Self> {
        let (file, address) = (tempfile::NamedTempFile::new()?, format!("127.0.0.1:{}", free_port()?));
        std::fs::write(&file, config)?;
        let mut process =
            postroom(stage, db).args(["serve", "--listen", &address, "--config"]).arg(file.path()).spawn()?;
        let url = format!("http://{address}");
        while reqwest::get(format!("{url}/readyz")).await.and_then(|answer| answer.error_for_status()).is_err() {
            ensure!(process.try_wait()?.is_none(), "the server did not start");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(Self { url, process })
    }

    pub async fn add_admin(stage: &Stage, db: &Database) -> Result<()> {
        let arguments = ["user", "add", EMAIL, "--role", "admin", "--all-tenants", "--password-stdin"];
        let mut process = postroom(stage, db).args(arguments).stdin(Stdio::piped()).spawn()?;
        process.stdin.take().expect("it was piped").write_all(PASSWORD.as_bytes()).await?;
        ensure!(process.wait().await?.success(), "could not add an admin");
        Ok(())
    }

    pub fn id(&self) -> Result<u32> {
        self.process.id().context("it has ended")
    }

    /// In bytes. Linux only.
    pub fn peak_memory(&self) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id()?))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(peak.trim().trim_end_matches(" kB").parse::<u64>()? * 1024)
    }
}
