//! The audit's downloads.

use axum::response::Response;
use postroom::admin::Format;

use super::filters::{FILTERS, address_of_form, filter_in};
use crate::pages::downloads::{attachment, export};
use crate::request::{Problem, Visit};

pub async fn rows(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&[FILTERS, &["format", "zone"]].concat())?;
    let format: Format = visit.url.text("format").unwrap_or_default().parse()?;
    let filter = filter_in(&visit, &address_of_form(&visit).await?)?;
    let chunks = visit.admin.export_audit(filter, format).await?;
    Ok(export(visit, "audit", format, chunks))
}

pub async fn chain(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&[])?;
    let chunks = visit.admin.export_audit_chain(visit.tenant.as_ref()).await?;
    Ok(export(visit, "audit-chain", Format::JsonLines, chunks))
}

pub async fn checkpoint(visit: Visit) -> Result<Response, Problem> {
    visit.url.allow_only(&[])?;
    let checkpoint = visit.admin.audit_checkpoint(visit.tenant.as_ref()).await?;
    let name = format!("audit-checkpoint-{}.json", checkpoint.rows);
    Ok(attachment("application/json", &name, format!("{checkpoint}\n").into()))
}
