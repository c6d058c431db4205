use clap::Subcommand;
use postroom::Tenant;
use postroom::admin::{Admin, TenantQuery, Window};

use super::output::{Output, hint, joined, queue, row, time};

#[derive(Subcommand)]
pub enum Command {
    /// List tenants, the one with the oldest due message first
    Tenants {
        /// A part of the name
        #[arg(long)]
        contains: Option<String>,
        /// Rows to print, at most 200
        #[arg(long, default_value_t = TenantQuery::default().limit)]
        limit: u32,
        /// Rows to skip
        #[arg(long, default_value_t = 0)]
        offset: u32,
    },
    /// Count messages by queue and state
    Stats {
        #[arg(long)]
        tenant: Option<Tenant>,
    },
    /// Show what a tenant's queues accepted, completed and failed over time
    History {
        #[arg(long)]
        tenant: Tenant,
        /// hour, day or week
        #[arg(long, default_value = "hour")]
        window: Window,
    },
    /// Group DEAD messages by cause
    Failures {
        #[arg(long)]
        tenant: Option<Tenant>,
    },
}

impl Command {
    pub async fn run(self, admin: &Admin, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Tenants { contains, limit, offset } => {
                let tenants =
                    admin.tenants(&TenantQuery::default().contains(contains).limit(limit).offset(offset)).await?;
                output.either(&tenants, || {
                    let rows = tenants.items.iter().map(|item| {
                        let (counts, paused) = (&item.counts, if item.paused { "paused" } else { "" });
                        row![
                            item.tenant,
                            time(item.oldest_due),
                            counts.backlog(),
                            counts.retryable,
                            counts.dead,
                            counts.completed,
                            paused
                        ]
                    });
                    output.table(["tenant", "oldest due", "backlog", "retrying", "dead", "completed", ""], rows)?;
                    let shown = i64::from(offset) + tenants.items.len() as i64;
                    if shown < tenants.total {
                        hint(format_args!("There are {} in all: --offset {shown}", tenants.total));
                    }
                    Ok(())
                })
            }
            Self::Stats { tenant } => {
                let queues = match tenant {
                    Some(tenant) => admin.for_tenant(&tenant)?.counts().await?,
                    None => admin.counts().await?,
                };
                let header =
                    ["queue", "pending", "processing", "retryable", "completed", "dead", "discarded", "oldest due"];
                output.list(&queues, header, |item| {
                    let c = &item.counts;
                    row![
                        queue(&item.queue),
                        c.pending,
                        c.processing,
                        c.retryable,
                        c.completed,
                        c.dead,
                        c.discarded,
                        time(item.oldest_due)
                    ]
                })
            }
            Self::History { tenant, window } => {
                let all = admin.for_tenant(&tenant)?.history(window).await?;
                output.items(&all, || {
                    let rows = all.iter().flat_map(|series| {
                        let busy =
                            series.points.iter().filter(|point| point.accepted + point.completed + point.failed > 0);
                        busy.map(|point| {
                            row![queue(&series.queue), time(point.at), point.accepted, point.completed, point.failed]
                        })
                    });
                    output.table(["queue", "from", "accepted", "completed", "failed"], rows)
                })
            }
            Self::Failures { tenant } => {
                let header = ["dead", "kind", "queues", "tenants", "builds", "first seen", "last seen", "cause"];
                output.list(&admin.failures(tenant.as_ref()).await?, header, |group| {
                    let (queues, builds) = (joined(&group.queues), joined(&group.builds));
                    row![
                        group.count,
                        group.kind,
                        queues,
                        group.tenant_count,
                        builds,
                        time(group.first_seen),
                        time(group.last_seen),
                        group.cause
                    ]
                })
            }
        }
    }
}
