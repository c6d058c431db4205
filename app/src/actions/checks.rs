//! Accepting a failing check, and taking that back.

use leptos::prelude::*;

use super::{By, Done};
use crate::request::{Problem, Visit};

#[server(prefix = "/actions", endpoint = "accept-check", protocol = By<Visit>)]
pub async fn accept_check(check: String, reason: String) -> Result<Done, Problem> {
    Visit::current().admin.accept_check(&check, &reason).await?;
    Ok(Done::saying("The finding is accepted. If it changes, the check fails again."))
}

#[server(prefix = "/actions", endpoint = "revoke-acceptance", protocol = By<Visit>)]
pub async fn revoke_acceptance(check: String) -> Result<Done, Problem> {
    Visit::current().admin.revoke_acceptance(&check).await?;
    Ok(Done::saying("The acceptance is revoked."))
}
