//! A tenant's retention, erasing and restoring it, and purging a message.

use leptos::prelude::*;
use postroom::Version;
use postroom::admin::Keep;

use super::{By, Done};
use crate::kit::words;
use crate::request::{Problem, Url, Visit, parse_field};

/// A blank age follows the configuration.
#[server(prefix = "/actions", endpoint = "set-retention", protocol = By<Visit>)]
pub async fn set_retention(
    tenant: String,
    version: i64,
    purge_after: String,
    drop_receipts_after: String,
    drop_events_after: String,
    reason: String,
) -> Result<Done, Problem> {
    let tenant = Visit::current().for_tenant(&tenant)?;
    let keep = |name: &str, text: &str| match text.trim() {
        "" => Ok(Keep::Default),
        text => text.parse().map_err(|problem| Problem::Field { name: name.into(), text: words::sentence(problem) }),
    };
    let mut retention = tenant.retention().await?;
    retention.version = Version(version);
    retention.purge_after = keep("purge_after", &purge_after)?;
    retention.drop_receipts_after = keep("drop_receipts_after", &drop_receipts_after)?;
    retention.drop_events_after = keep("drop_events_after", &drop_events_after)?;
    tenant.set_retention(&retention, Some(&reason)).await?;
    Ok(Done::saying(format!("The retention of {} is saved.", tenant.tenant())))
}

#[server(prefix = "/actions", endpoint = "erase-tenant", protocol = By<Visit>)]
pub async fn erase_tenant(tenant: String, confirm: String, reason: String) -> Result<Done, Problem> {
    let tenant = Visit::current().for_tenant(&tenant)?;
    tenant.erase(&confirm, &reason).await.map_err(|error| match error {
        postroom::Error::Invalid { field, .. } if field == "confirm" => {
            Problem::Field { name: field, text: "That is not the tenant's name, so nothing was erased.".into() }
        }
        other => other.into(),
    })?;
    Ok(Done::saying(format!("The erasure of {} has started. You can leave this page.", tenant.tenant())))
}

#[server(prefix = "/actions", endpoint = "restore-tenant", protocol = By<Visit>)]
pub async fn restore_tenant(tenant: String, reason: String) -> Result<Done, Problem> {
    let tenant = Visit::current().for_tenant(&tenant)?;
    tenant.restore(Some(&reason)).await?;
    Ok(Done::saying(format!("{} takes messages again.", tenant.tenant())))
}

#[server(prefix = "/actions", endpoint = "purge", protocol = By<Visit>)]
pub async fn purge(tenant: String, id: String, version: i64, reason: String) -> Result<Done, Problem> {
    let (tenant, id) = (Visit::current().for_tenant(&tenant)?, parse_field("id", &id)?);
    let purged = tenant.purge(id, Version(version), &reason).await?;
    let said = format!("Purged {}.", words::counted(purged.messages.len() as i64, "message"));
    let said = match purged.discarded {
        0 => said,
        count => format!("{said} Discarded the {count} that had not ended."),
    };
    Ok(Done::saying(said).at(Url::message(tenant.tenant(), id)))
}
