use anyhow::Result;

use super::in_turn;
use crate::report::Report;
use crate::stage::{Database, Stage};
use crate::systems::postroom::Load;
use crate::systems::{graphile, limit, pgmq, postroom, river};

pub async fn each_in_a_transaction(stage: &Stage, report: &mut Report) -> Result<()> {
    let names = [
        "The limit",
        "Handled: Postroom, 1 tenant",
        "Handled: Postroom, 1,000 tenants",
        "Handled: pgmq",
        "Handled: River",
    ];
    let [limit, one, thousand, pgmq, river] = in_turn(stage, report, names, async |n, db: &Database| match n {
        0 => limit::handle(stage, db).await,
        1 => postroom::handle(stage, db, Load::PLAIN).await,
        2 => postroom::handle(stage, db, Load { tenants: 1000, ..Load::PLAIN }).await,
        3 => pgmq::handle(stage, db).await,
        _ => river::handle(stage, db).await,
    })
    .await?;

    for (tenants, ours) in [("1 tenant", one), ("1,000 tenants", thousand)] {
        report.ratio(&format!("Handled, {tenants} / fastest atomic peer"), ours, pgmq.max(river));
        report.ratio(&format!("Handled, {tenants} / the limit"), ours, limit);
    }
    Ok(())
}

pub async fn shared(stage: &Stage, report: &mut Report) -> Result<()> {
    let names = [
        "Handled: Postroom, 32 to a transaction",
        "Handled: graphile_worker, not atomic",
        "Handled on 20 hot rows: Postroom, 32 to a transaction",
        "Handled on 20 hot rows: Postroom, a transaction each",
    ];
    let [shared, graphile, hot_shared, hot] = in_turn(stage, report, names, async |n, db: &Database| match n {
        0 => postroom::handle(stage, db, Load::SHARED).await,
        1 => graphile::handle(stage, db).await,
        2 => postroom::handle(stage, db, Load { hot_rows: true, ..Load::SHARED }).await,
        _ => postroom::handle(stage, db, Load { hot_rows: true, ..Load::PLAIN }).await,
    })
    .await?;

    report.ratio("Shared transactions / graphile_worker", shared, graphile);
    report.ratio("Shared transactions on hot rows / a transaction each", hot_shared, hot);
    Ok(())
}
