//! A database that is no longer fresh.

use anyhow::Result;

use super::console;
use crate::report::Report;
use crate::seed;
use crate::stage::{Database, Stage};
use crate::systems::postroom::{Load, drain, fill};

pub async fn held_snapshot(stage: &Stage, report: &mut Report) -> Result<()> {
    let (count, mut rates) = (200_000 / stage.options.shrink, Vec::new());
    for (held, name) in
        [(false, "Handled, over a long backlog"), (true, "Handled, over the same under a held snapshot")]
    {
        let db = stage.database().await?;
        let postroom = db.postroom().await?;
        seed::backlog(&db, count).await?;
        let snapshot =
            db.pool.begin_with(if held { "begin isolation level repeatable read; select" } else { "begin" }).await?;
        rates.push(report.figure(name, "/s", vec![drain(stage, &db, &postroom, Load::PLAIN, count).await?]));
        snapshot.rollback().await?;
        db.remove().await?;
    }
    report.ratio("Handled under a held snapshot / without", rates[1], rates[0]);
    Ok(())
}

pub async fn long_history(stage: &Stage, report: &mut Report) -> Result<()> {
    let (short, long) = (stage.database().await?, stage.database().await?);
    for (db, count) in [(&short, 50_000), (&long, 5_000_000 / stage.options.shrink)] {
        db.postroom().await?;
        seed::history(db, count).await?;
    }
    console::compare(stage, report, &short, &long).await?;
    short.remove().await?;

    let (mut on_fresh, mut on_long) = (Vec::new(), Vec::new());
    for round in 0..stage.options.rounds {
        let fresh = stage.database().await?;
        on_fresh.push(handle_more(stage, &fresh, round).await?);
        fresh.remove().await?;
        on_long.push(handle_more(stage, &long, round).await?);
    }
    let on_fresh = report.figure("Handled, on a fresh database", "/s", on_fresh);
    let on_long = report.figure("Handled, with the long history", "/s", on_long);
    report.ratio("Handled with the long history / fresh", on_long, on_fresh);
    long.remove().await
}

async fn handle_more(stage: &Stage, db: &Database, round: usize) -> Result<f64> {
    let (postroom, count) = (db.postroom().await?, stage.options.messages);
    fill(&postroom, round * count..(round + 1) * count, 1).await?;
    db.sql("truncate effects restart identity; select postroom.fold_counts()").await?;
    db.sql("vacuum analyze postroom.work, postroom.delta").await?;
    drain(stage, db, &postroom, Load::PLAIN, count).await
}
