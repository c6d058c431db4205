//! Whether a rate limit holds across two replicas and a SQL worker.

use std::time::Duration;

use anyhow::Result;
use postroom::admin::{Allowance, Channel, Principal, Rate};
use postroom::{Queue, Version};

use crate::binary::Server;
use crate::report::Report;
use crate::stage::{Database, Stage};
use crate::systems::postroom::{FUNCTION, fill};

const PER_SECOND: usize = 50;
const MESSAGES: usize = 20 * PER_SECOND;

pub async fn rate(stage: &Stage, report: &mut Report) -> Result<()> {
    let db = stage.database().await?;
    let postroom = db.postroom().await?;
    let tenant = postroom.admin(Principal::trusted("bench", Channel::Library)).for_tenant(&"tenant-0".parse()?)?;
    let allowance = Allowance::default().rate(format!("{PER_SECOND}/s").parse::<Rate>()?);
    tenant.set_limit(&Queue::Consumer("orders".parse()?), Version(0), allowance).await?;
    db.sql(FUNCTION).await?;

    let config = "[[consumer]]\nname = 'orders'\nfunction = 'record'";
    let replicas = (Server::start(stage, &db, config).await?, Server::start(stage, &db, config).await?);
    fill(&postroom, 0..MESSAGES, 1).await?;
    let rate = tokio::select! {
        rate = db.rate_of_effects(MESSAGES) => rate?,
        failed = work_in_sql(&db) => return failed,
    };
    report.figure(
        &format!("Handled under a limit of {PER_SECOND}/s, by two replicas and a SQL worker"),
        "/s",
        vec![rate],
    );
    report.ratio("Handled under a limit / the limit", rate, PER_SECOND as f64);
    drop(replicas);
    db.remove().await
}

async fn work_in_sql(db: &Database) -> Result<()> {
    let work = "select count(*) from (select record(m), postroom.complete(m.id, m.lease) from postroom.claim('orders', 10) m) done";
    loop {
        if db.number(work).await? == 0 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}
