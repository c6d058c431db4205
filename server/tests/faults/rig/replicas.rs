//! The `postroom serve` processes.

use std::io::Write;
use std::net::SocketAddr;

use nix::sys::signal::Signal;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::{Plan, Rig};
use crate::harness::{Running, SECRET_KEY, eventually, postroom, without_callers_settings};

pub fn config(plan: &Plan, receiver: SocketAddr) -> NamedTempFile {
    let policy = format!(
        r#"deadline = "{}ms"
        max_attempts = 1000
        first_backoff = "50ms"
        max_backoff = "500ms""#,
        plan.deadline.as_millis(),
    );
    let target = if plan.endpoints {
        "kind = 'endpoints'\nallow_networks = ['127.0.0.1']".into()
    } else {
        let secret = "whsec_dGhlIHJpZydzIG93biBzaWduaW5nIHNlY3JldA==";
        format!("kind = 'webhook'\nurl = 'http://{receiver}/events'\nsecrets = ['{secret}']")
    };
    let mut file = NamedTempFile::new().unwrap();
    write!(
        file,
        r#"
        [[consumer]]
        name = "ledger"
        function = "app.record"
        {policy}

        [[destination]]
        name = "default"
        {target}
        {policy}
        "#
    )
    .unwrap();
    file
}

/// This build, or else the release.
pub fn command(released: Option<&str>, args: &[&str]) -> Command {
    released.map_or_else(|| postroom(args), |program| without_callers_settings(program.into(), args))
}

impl Rig {
    pub async fn try_start_replica(&self, replica: usize) -> Result<Running, String> {
        let mut url = self.login.clone();
        url.set_port(Some(self.wires[replica].port)).unwrap();
        let mut command = command(self.plan.released, &["serve", "--config", self.config.path().to_str().unwrap()]);
        command.env("POSTROOM_SECRET_KEY", SECRET_KEY);
        Running::try_start(command.env("DATABASE_URL", url.as_str()).env("NO_PROXY", "127.0.0.1")).await
    }

    /// Tries again as a supervisor would, since an earlier fault's locks can outlast a start-up check.
    pub(super) async fn start_replica(&mut self, replica: usize) {
        let process = eventually("the replica starts", async || {
            self.try_start_replica(replica).await.inspect_err(|log| eprintln!("a replica did not start: {log}")).ok()
        })
        .await;
        self.world.urls.lock().unwrap()[replica] = process.url().into();
        self.replicas[replica] = Some(process);
    }

    pub(super) async fn stop_replica(&mut self, replica: usize, signal: Signal) {
        let mut process = self.replicas[replica].take().unwrap();
        process.signal(signal);
        let (code, log) = (process.exit_code().await, process.log());
        // Its port is free now, for anybody.
        self.world.urls.lock().unwrap()[replica].clear();
        let surprises = &mut self.world.ledger().surprises;
        if code != (signal == Signal::SIGTERM).then_some(0) {
            surprises.push(format!("exit code {code:?} after {signal}"));
        }
        surprises
            .extend(log.lines().filter(|line| line.contains("panicked") || line.contains("ERROR")).map(Into::into));
    }

    pub(super) fn signal(&self, replica: usize, signal: Signal) {
        self.replicas[replica].as_ref().unwrap().signal(signal);
    }
}
