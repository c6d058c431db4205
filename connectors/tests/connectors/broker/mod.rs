#[cfg(feature = "kafka")]
mod debezium;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
mod scenarios;
mod server;
#[cfg(feature = "sqs")]
mod sqs;

use anyhow::Result;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::stage::{Receipt, Stage, until};
use server::Server;

/// A queue or topic of a test's own, as the tables of a source and of a destination.
struct Pipe {
    name: String,
    source: String,
    destination: String,
    server: MappedMutexGuard<'static, Server>,
}

/// Lends out the one broker that runs at a time. Tests of one kind share it in turn.
async fn shared(kind: &'static str) -> Result<MappedMutexGuard<'static, Server>> {
    static RUNNING: Mutex<Option<Server>> = Mutex::const_new(None);

    let mut running = RUNNING.lock().await;
    if running.take_if(|server| server.kind != kind).is_some() || running.is_none() {
        *running = Some(Server::start(kind)?);
    }
    Ok(MutexGuard::map(running, |server| server.as_mut().expect("it was just started")))
}

fn unique_name() -> String {
    format!("test-{}", sqlx::types::Uuid::new_v4().simple())
}

impl Stage {
    async fn wait_for_receipts(&self, count: usize) -> Result<Vec<Receipt>> {
        let enough = async || Ok(Some(self.receipts().await?).filter(|it| it.len() >= count));
        until("receipts", enough).await
    }
}

#[cfg(any(feature = "rabbitmq", feature = "kafka"))]
impl Server {
    /// The `tls` key for this server. It trusts the named file as its authority.
    fn tls(&self, authority: &str) -> String {
        let folder = self.folder.display();
        let client = format!("cert_file = '{folder}/client.pem', key_file = '{folder}/client.key'");
        format!("tls = {{ ca_file = '{folder}/{authority}', {client} }}")
    }
}
