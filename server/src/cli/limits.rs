use anyhow::Context;
use clap::{ArgGroup, Subcommand};
use postroom::admin::{Admin, Allowance, Limit, Rate};
use postroom::{Tenant, Version};

use super::arguments::{PageArgs, QueueArgs, ScopeArgs};
use super::output::{Output, queue, row, time};
use super::pauses::warn_if_unknown;

#[derive(Subcommand)]
pub enum Command {
    /// Limit how fast, or how many at once, a tenant's messages run in one queue; --all-tenants sets the default
    #[command(group(ArgGroup::new("change").required(true).multiple(true).args(["rate", "concurrency", "lift"])))]
    Limit {
        #[command(flatten)]
        scope: ScopeArgs,
        #[command(flatten)]
        queue: QueueArgs,
        /// How fast attempts may start, such as 10/s, 600/m or 1000/h
        #[arg(long)]
        rate: Option<Rate>,
        /// How many may run at once, across all workers
        #[arg(long)]
        concurrency: Option<u32>,
        /// Remove the present rate and concurrency; without this, the one that you do not name stays
        #[arg(long)]
        lift: bool,
    },
    /// List limits
    Limits {
        #[arg(long)]
        tenant: Option<Tenant>,
        #[command(flatten)]
        page: PageArgs,
    },
}

const COLUMNS: [&str; 5] = ["tenant", "queue", "allows", "by", "since"];

fn whose(tenant: Option<&Tenant>) -> String {
    tenant.map_or("each tenant".into(), Tenant::to_string)
}

impl Command {
    pub async fn run(self, admin: &Admin, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Limit { scope, queue: named, rate, concurrency, lift } => {
                let named = named.queue().context("a limit needs a --consumer or a --destination")?;
                // Every tenant's list has the defaults.
                let tenant = admin.for_tenant(scope.tenant.as_ref().unwrap_or(&Tenant::global()))?;
                let limits = tenant.limits().await?;
                let present = limits.iter().find(|limit| limit.tenant == scope.tenant && limit.queue == named);
                let kept = present.filter(|_| !lift).map(|limit| limit.allowance).unwrap_or_default();
                let allowance = Allowance::default().rate(rate).concurrency(concurrency).or(kept);

                let seen = present.map_or(Version(0), |limit| limit.version);
                match scope.tenant {
                    Some(_) => tenant.set_limit(&named, seen, allowance).await?,
                    None => admin.set_default_limit(&named, seen, allowance).await?,
                }
                warn_if_unknown(admin, scope.tenant.as_ref(), Some(&named)).await?;
                let whose = whose(scope.tenant.as_ref());
                output.result(&allowance, format_args!("The limit for {whose} in {} is {allowance}.", queue(&named)))
            }
            Self::Limits { tenant, page } => {
                let cells = |limit: &Limit| {
                    let whose = whose(limit.tenant.as_ref());
                    row![whose, queue(&limit.queue), limit.allowance, limit.actor, time(limit.changed_at)]
                };
                match tenant {
                    Some(tenant) => output.list(&admin.for_tenant(&tenant)?.limits().await?, COLUMNS, cells),
                    None => output.page(&admin.limits(page.paging()).await?, COLUMNS, cells),
                }
            }
        }
    }
}
