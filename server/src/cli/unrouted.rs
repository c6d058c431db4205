use clap::Subcommand;
use postroom::admin::Admin;
use postroom::{Id, Tenant};

use super::arguments::PageArgs;
use super::output::{Output, blank, row, time};

#[derive(Subcommand)]
pub enum Command {
    /// List those that wait, newest first
    List(PageArgs),
    /// Print one's payload; audited
    Payload { id: Id },
    /// Give one a tenant, which makes a receipt for each of its consumers
    Assign {
        id: Id,
        #[arg(long)]
        tenant: Tenant,
        #[arg(long)]
        reason: String,
    },
    /// Give up on one
    Discard {
        id: Id,
        #[arg(long)]
        reason: String,
    },
    /// Count the deliveries that were turned away, by source and reason
    Refusals,
}

impl Command {
    pub async fn run(self, admin: &Admin, output: Output) -> anyhow::Result<()> {
        match self {
            Self::List(page) => {
                let header = ["id", "source", "message", "type", "received", "why"];
                output.page(&admin.unrouted(page.paging()).await?, header, |item| {
                    let (message, event_type) = (blank(item.message_id.as_ref()), blank(item.event_type.as_ref()));
                    row![item.id, item.source, message, event_type, time(item.received_at), item.detail]
                })
            }
            Self::Payload { id } => output.bytes(&admin.unrouted_payload(id, None).await?.bytes),
            Self::Assign { id, tenant, reason } => {
                let receipts = admin.assign_unrouted(id, &tenant, &reason).await?;
                output.list(&receipts, ["receipt", "outcome", "state"], |receipt| {
                    row![receipt.id, receipt.outcome, receipt.state]
                })
            }
            Self::Discard { id, reason } => {
                admin.discard_unrouted(id, &reason).await?;
                output.done(format_args!("Discarded {id}."))
            }
            Self::Refusals => {
                output.list(&admin.refusals().await?, ["source", "reason", "in all", "last day", "latest"], |item| {
                    row![item.source, item.reason, item.count, item.recent, time(item.last_at)]
                })
            }
        }
    }
}
