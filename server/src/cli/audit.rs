use std::pin::pin;

use clap::Args;
use futures_util::TryStreamExt;
use postroom::admin::{Admin, AuditEntry, AuditFilter, Format, Page};
use postroom::{Id, Tenant};

use super::arguments::{PageArgs, PeriodArgs};
use super::output::{Output, blank, row, time};

#[derive(Args)]
pub struct Audit {
    #[arg(long)]
    tenant: Option<Tenant>,
    #[arg(long)]
    actor: Option<String>,
    /// Such as requeue, replay or sign_in
    #[arg(long)]
    action: Option<String>,
    /// The message that was acted on
    #[arg(long, value_name = "ID")]
    subject: Option<Id>,
    #[command(flatten)]
    period: PeriodArgs,
    #[command(flatten)]
    page: PageArgs,
    /// Print every matching row as csv or jsonl, in place of a page; audited
    #[arg(long, value_name = "FORMAT", conflicts_with_all = ["limit", "cursor"])]
    export: Option<Format>,
}

impl Audit {
    pub async fn run(self, admin: &Admin, output: Output) -> anyhow::Result<()> {
        let Self { tenant, actor, action, subject, period: PeriodArgs { since, until }, page, export } = self;
        let filter = AuditFilter::default()
            .tenant(tenant)
            .actor(actor)
            .action(action)
            .subject(subject)
            .since(since)
            .until(until);
        let Some(format) = export else {
            return print(&admin.audit(&filter, page.paging()).await?, output);
        };
        let mut chunks = pin!(admin.export_audit(filter, format).await?);
        while let Some(chunk) = chunks.try_next().await? {
            output.bytes(&chunk)?;
        }
        Ok(())
    }
}

pub fn print(entries: &Page<AuditEntry>, output: Output) -> anyhow::Result<()> {
    output.page(entries, ["at", "tenant", "actor", "channel", "action", "on", "versions", "reason"], cells)
}

fn cells(entry: &AuditEntry) -> [String; 8] {
    let on = entry.subject.map(|id| id.to_string()).or(entry.detail.clone()).or(entry.queue.clone());
    let versions = entry.version_before.zip(entry.version_after).map(|(before, after)| format!("{before} to {after}"));
    let (tenant, reason) = (blank(entry.tenant.as_ref()), blank(entry.reason.as_ref()));
    row![time(entry.at), tenant, entry.actor, entry.channel, entry.action, blank(on), blank(versions), reason]
}
