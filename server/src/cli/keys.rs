use anyhow::Context;
use clap::Subcommand;
use postroom::access::{ExposeSecret, NewKey};
use postroom::admin::{Admin, Grant, Role};
use postroom::{ConsumerName, Source};
use uuid::Uuid;

use super::arguments::ScopeArgs;
use super::output::{Output, hint, joined, row, tenant_or_all, time};

#[derive(Subcommand)]
pub enum Command {
    /// Make a key, and print it this once
    Add {
        name: String,
        /// sender, viewer, operator or admin
        #[arg(long)]
        role: Role,
        #[command(flatten)]
        scope: ScopeArgs,
        /// Let a sender post only under this source; repeatable
        #[arg(long = "source", value_name = "SOURCE")]
        sources: Vec<Source>,
        /// Let a sender post only to this consumer; repeatable
        #[arg(long = "consumer", value_name = "CONSUMER")]
        consumers: Vec<ConsumerName>,
    },
    /// List keys
    List,
    /// Stop a key from working
    Revoke {
        /// As `postroom key list` gives it
        #[arg(value_parser = key_id)]
        id: Uuid,
    },
}

fn key_id(text: &str) -> Result<Uuid, &'static str> {
    text.parse().map_err(|_| "must be the key's id, which `postroom key list` shows")
}

impl Command {
    pub async fn run(self, admin: &Admin, output: Output) -> anyhow::Result<()> {
        match self {
            Self::Add { name, role, scope, sources, consumers } => {
                let key = NewKey::new(name, Grant { scope: scope.scope(), role }).sources(sources).consumers(consumers);
                let issued = admin.add_key(&key).await?;
                let secret = issued.secret.expose_secret();
                let mut json = serde_json::to_value(&issued.key)?;
                json["secret"] = secret.into();
                hint(format_args!("Key {} is shown only this once.", issued.key.id));
                output.result(&json, secret)
            }
            Self::List => {
                let header = ["id", "name", "starts with", "role", "tenant", "sources", "consumers", "last used"];
                output.list(&admin.keys().await?, header, |key| {
                    let tenant = tenant_or_all(key.tenant.as_ref());
                    row![
                        key.id,
                        key.name,
                        key.hint,
                        key.role,
                        tenant,
                        joined(&key.sources),
                        joined(&key.consumers),
                        time(key.used_at)
                    ]
                })
            }
            Self::Revoke { id } => {
                admin.revoke_key(id).await.with_context(|| format!("key {id}"))?;
                output.done(format_args!("Revoked key {id}."))
            }
        }
    }
}
