use postroom::Postroom;

use crate::config::Config;
use crate::database::Database;

/// For claims, settling deliveries and upkeep, beside one connection for each consumer's slot.
const SPARE_WORKER_CONNECTIONS: u32 = 4;

/// A pool for each kind of work, so that none can use up another's connections.
pub struct Pools {
    pub ingress: Postroom,
    pub worker: Postroom,
    pub console: Postroom,
}

impl Pools {
    pub async fn open(database: &Database, config: &Config) -> postroom::Result<Self> {
        let settings = &config.database;
        let slots: u32 = config.consumers.iter().map(|consumer| consumer.policy.concurrency as u32).sum();
        let for_worker =
            settings.worker_connections.map_or(slots + SPARE_WORKER_CONNECTIONS, |count| count.get().into());
        let open =
            |purpose, connections| Postroom::new(database.pool(purpose, connections, settings.acquire_timeout.get()));
        let limit = settings.statement_timeout.get();
        Ok(Self {
            ingress: open("ingress", settings.ingress_connections.get().into()).await?.with_statement_timeout(limit),
            worker: open("worker", for_worker).await?,
            console: open("console", settings.console_connections.get().into()).await?.with_statement_timeout(limit),
        })
    }
}
