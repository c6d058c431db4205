use anyhow::ensure;
use bytesize::ByteSize;
use postroom::admin::{Admin, Health};

use super::output::{Output, blank, queue, row, time};

const LARGEST_TABLES: usize = 8;

pub async fn run(admin: &Admin, output: Output) -> anyhow::Result<()> {
    let health = admin.health().await?;
    let unrouted: i64 = admin.unrouted_counts().await?.iter().map(|group| group.count).sum();
    output.either(&health, || describe(&health, unrouted, output))?;
    let failed = health.checks.iter().filter(|check| !check.passed).count();
    ensure!(failed == 0, "{failed} of the checks failed");
    Ok(())
}

fn describe(health: &Health, unrouted: i64, output: Output) -> anyhow::Result<()> {
    for check in &health.checks {
        let verdict = if check.passed { "ok  " } else { "FAIL" };
        output.line(format_args!("{verdict}  {}: {}", check.name, check.finding))?;
        if let Some(fix) = check.fix.as_ref().filter(|_| !check.passed) {
            output.line(format_args!("      Fix: {fix}"))?;
        }
    }
    if unrouted > 0 {
        output.line(format_args!("note  Unrouted deliveries: {unrouted}; see `postroom unrouted list`."))?;
    }
    if !health.workers.is_empty() {
        output.line("")?;
        let workers =
            health.workers.iter().map(|w| row![queue(&w.queue), w.name, blank(w.build.as_ref()), time(w.seen_at)]);
        output.table(["queue", "worker", "build", "seen"], workers)?;
    }
    output.line("")?;
    let tables = health
        .tables
        .iter()
        .take(LARGEST_TABLES)
        .map(|table| row![table.name, ByteSize(table.bytes.unsigned_abs()), table.rows]);
    output.table(["table", "size", "rows (estimate)"], tables)
}
