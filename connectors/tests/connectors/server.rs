//! Servers on loopback, run by `tests/tools/serve`. The server crate's tests use this file too.

#![allow(dead_code, reason = "each of the two test programs uses a part of it")]

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::tools::installed;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../connectors/tests/tools/serve");

pub struct Server {
    pub kind: &'static str,
    /// In the order that the kind's `serve.sh` gives. The first is the plain one for clients.
    pub ports: Vec<u16>,
    pub folder: PathBuf,
    script: Child,
}

impl Server {
    pub fn start(kind: &'static str) -> Result<Self> {
        let ports = (0..4).map(|_| free_port()).collect();
        Self::start_in(kind, tempfile::tempdir()?.keep(), ports)
    }

    pub fn start_in(kind: &'static str, folder: PathBuf, ports: Vec<u16>) -> Result<Self> {
        installed(if matches!(kind, "sqs" | "https") { "python" } else { kind })?;
        let script = Command::new(SCRIPT)
            .arg(kind)
            .arg(&folder)
            .args(ports.iter().map(u16::to_string))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut server = Self { kind, ports, folder, script };
        server.wait_until_listening()?;
        Ok(server)
    }

    /// Kills it with no warning, and starts it again on the same files.
    pub fn restart(&mut self) -> Result<()> {
        writeln!(self.script.stdin.as_mut().expect("it is piped"))?;
        self.wait_until_listening()
    }

    /// The `tls` key for this server. It trusts the named file as its authority.
    pub fn tls(&self, authority: &str) -> String {
        let folder = self.folder.display();
        let client = format!("cert_file = '{folder}/client.pem', key_file = '{folder}/client.key'");
        format!("tls = {{ ca_file = '{folder}/{authority}', {client} }}")
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.join("log")).unwrap_or_default()
    }

    fn wait_until_listening(&mut self) -> Result<()> {
        let mut started = String::new();
        BufReader::new(self.script.stdout.as_mut().expect("it is piped")).read_line(&mut started)?;
        ensure!(!started.is_empty(), "could not prepare {}", self.kind);

        let deadline = Instant::now() + Duration::from_secs(120);
        while TcpStream::connect(("127.0.0.1", self.ports[0])).is_err() {
            ensure!(Instant::now() < deadline, "{} did not start:\n{}", self.kind, self.log());
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}

impl Drop for Server {
    /// Waiting closes the script's input, at which it stops the server.
    fn drop(&mut self) {
        let _ = self.script.wait();
    }
}

/// Below the range that outgoing connections use, so that it is still free after a restart.
pub fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = std::process::id() % 100 * 100 + TRIED.fetch_add(1, Ordering::Relaxed);
        let port = 20_000 + (offset % 10_000) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}
