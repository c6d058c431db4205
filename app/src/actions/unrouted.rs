//! Deliveries that arrived for no tenant.

use leptos::prelude::*;
use postroom::Tenant;

use super::{By, Done};
use crate::request::{Problem, Visit, parse_field};

#[server(prefix = "/actions", endpoint = "assign-unrouted", protocol = By<Visit>)]
pub async fn assign_unrouted(id: String, tenant: String, reason: String) -> Result<Done, Problem> {
    let visit = Visit::current();
    let tenant: Tenant = parse_field("tenant", &tenant)?;
    visit.admin.assign_unrouted(parse_field("id", &id)?, &tenant, &reason).await?;
    Ok(Done::saying(format!("The delivery is now in the inbox of {tenant}.")))
}

#[server(prefix = "/actions", endpoint = "discard-unrouted", protocol = By<Visit>)]
pub async fn discard_unrouted(id: String, reason: String) -> Result<Done, Problem> {
    Visit::current().admin.discard_unrouted(parse_field("id", &id)?, &reason).await?;
    Ok(Done::saying("The delivery is discarded."))
}
