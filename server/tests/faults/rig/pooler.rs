use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use nix::unistd::{Uid, User};
use tempfile::NamedTempFile;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::Cluster;
use super::wire::Wire;
use crate::harness::{eventually, tool};

#[derive(Clone, Copy)]
pub struct Pooling {
    /// How many of the replicas connect through it.
    pub replicas: usize,
    pub pool_size: usize,
    pub max_prepared_statements: usize,
}

/// In transaction mode, set up as the manual says.
pub struct PgBouncer {
    pub port: u16,
    _to_primary: Wire,
    _process: Child,
    _config: NamedTempFile,
}

impl PgBouncer {
    pub async fn before(cluster: &Cluster, pooling: Pooling) -> Self {
        let Pooling { pool_size, max_prepared_statements, .. } = pooling;
        let to_primary = Wire::to(cluster.address.port.clone()).await;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let database = cluster.address.url();
        let mut config = NamedTempFile::new().unwrap();
        write!(
            config,
            "[databases]\n\
             postgres = host=127.0.0.1 port={} user=shop password={}\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {port}\n\
             unix_socket_dir =\n\
             auth_type = any\n\
             pool_mode = transaction\n\
             default_pool_size = {pool_size}\n\
             server_login_retry = 1\n\
             max_prepared_statements = {max_prepared_statements}\n",
            to_primary.port,
            database.password().unwrap(),
        )
        .unwrap();

        let mut command = Command::new(tool("pgbouncer"));
        if Uid::effective().is_root() {
            let owner = cluster.primary.data_directory().metadata().unwrap().uid();
            command.args(["--user", &User::from_uid(owner.into()).unwrap().unwrap().name]);
        }
        let process = command.arg(config.path()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        eventually("PgBouncer listens", async || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.ok()).await;
        Self { port, _to_primary: to_primary, _process: process, _config: config }
    }
}
