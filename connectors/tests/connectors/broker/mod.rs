#[cfg(feature = "kafka")]
mod debezium;
mod held;
#[cfg(feature = "kafka")]
mod kafka;
mod outages;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
mod scenarios;
#[cfg(feature = "sqs")]
mod sqs;

use anyhow::Result;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::server::Server;
use crate::stage::{Receipt, Stage, until};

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
