use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use nix::unistd::{Uid, User};
use tempfile::NamedTempFile;
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use crate::harness::{eventually, tool};
use crate::rig::{Break, Cluster, Fault, Plan, Rig};
use crate::survive;

/// In transaction mode, with far fewer connections than the replicas' pools hold.
struct PgBouncer {
    port: u16,
    _process: Child,
    _config: NamedTempFile,
}

impl PgBouncer {
    async fn before(cluster: &Cluster, max_prepared_statements: usize) -> Self {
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
             default_pool_size = 8\n\
             server_login_retry = 1\n\
             max_prepared_statements = {max_prepared_statements}\n\
             ignore_startup_parameters = extra_float_digits\n",
            database.port().unwrap(),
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
        Self { port, _process: process, _config: config }
    }
}

#[tokio::test]
#[ignore = "needs server/tests/tools/install"]
async fn everything_works_through_pgbouncer_in_transaction_mode() {
    let cluster = Cluster::start().await;
    let pooler = PgBouncer::before(&cluster, 200).await;
    let mut rig = Rig::prepare(Plan::default(), cluster, Some(pooler.port)).await;
    rig.begin().await;

    survive(&mut rig, &[Fault::Kill, Fault::AllWires(Break::Cut), Fault::RestartDatabase, Fault::Terminate]).await;
}

/// Every client numbers its statements alike, so one would run another's.
#[tokio::test]
#[ignore = "needs server/tests/tools/install"]
async fn a_pooler_that_mixes_up_prepared_statements_stops_the_start() {
    let cluster = Cluster::start().await;
    let pooler = PgBouncer::before(&cluster, 0).await;
    let rig = Rig::prepare(Plan::default(), cluster, Some(pooler.port)).await;

    let log = rig.try_start_replica(0).await.err().expect("it refuses to start");

    assert!(log.contains("max_prepared_statements"), "{log}");
}
