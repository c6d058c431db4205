//! One tenant has a million messages due.

use anyhow::Result;

use crate::binary::Server;
use crate::report::Report;
use crate::seed;
use crate::stage::Stage;
use crate::systems::postroom::FUNCTION;

pub async fn drain(stage: &Stage, report: &mut Report) -> Result<()> {
    let (db, count) = (stage.database().await?, 1_000_000 / stage.options.shrink);
    db.postroom().await?;
    seed::backlog(&db, count).await?;

    db.sql(FUNCTION).await?;
    let config =
        format!("[[consumer]]\nname = 'orders'\nfunction = 'record'\nconcurrency = {}", stage.options.concurrency);
    let server = Server::start(stage, &db, &config).await?;
    let rate = db.rate_of_effects(count).await?;
    report.figure("Handled by the server's function consumer, over that backlog", "/s", vec![rate]);
    report.figure("The server's peak memory meanwhile", "MB", vec![server.peak_memory()? as f64 / 1e6]);
    drop(server);
    db.remove().await
}
