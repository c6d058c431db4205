//! Operators, grants and API keys. In each form, a blank `tenant` counts only together with
//! `scope=all`, so that an empty field never grants everything.

use std::str::FromStr;

use leptos::prelude::*;
use postroom::access::{ExposeSecret, NewKey};
use postroom::admin::{Grant, Scope};

use super::{By, Done};
use crate::request::{Notice, Problem, Visit, parse_field};

#[server(prefix = "/actions", endpoint = "add-operator", protocol = By<Visit>)]
pub async fn add_operator(
    email: String,
    password: String,
    role: String,
    scope: String,
    #[server(default)] tenant: String,
) -> Result<Done, Problem> {
    let visit = Visit::current();
    let grant = parse_grant(&role, &scope, &tenant)?;
    visit.admin.add_operator(&email, &password.into(), &grant).await?;
    Ok(Done::saying(format!("{email} can now sign in.{}", doubt(&visit, &grant).await)))
}

#[server(prefix = "/actions", endpoint = "grant", protocol = By<Visit>)]
pub async fn grant_role(
    email: String,
    role: String,
    scope: String,
    #[server(default)] tenant: String,
) -> Result<Done, Problem> {
    let (visit, grant) = (Visit::current(), parse_grant(&role, &scope, &tenant)?);
    visit.admin.grant(&email, &grant).await?;
    Ok(Done::saying(format!("{email} now holds the role {role}.{}", doubt(&visit, &grant).await)))
}

#[server(prefix = "/actions", endpoint = "revoke", protocol = By<Visit>)]
pub async fn revoke_role(email: String, scope: String, #[server(default)] tenant: String) -> Result<Done, Problem> {
    Visit::current().admin.revoke(&email, &parse_scope(&scope, &tenant)?).await?;
    Ok(Done::saying(format!("{email} no longer holds that role.")))
}

#[server(prefix = "/actions", endpoint = "set-password", protocol = By<Visit>)]
pub async fn set_password(email: String, password: String) -> Result<Done, Problem> {
    Visit::current().admin.set_password(&email, &password.into()).await?;
    Ok(Done::saying(format!("{email} has a new password, and is signed out everywhere.")))
}

#[server(prefix = "/actions", endpoint = "remove-operator", protocol = By<Visit>)]
pub async fn remove_operator(email: String) -> Result<Done, Problem> {
    Visit::current().admin.remove_operator(&email).await?;
    Ok(Done::saying(format!("{email} is removed. The audit trail keeps what they did.")))
}

#[server(prefix = "/actions", endpoint = "add-key", protocol = By<Visit>)]
pub async fn add_key(
    name: String,
    role: String,
    scope: String,
    #[server(default)] tenant: String,
    #[server(default)] sources: String,
    #[server(default)] consumers: String,
) -> Result<Done, Problem> {
    let visit = Visit::current();
    let key = NewKey::new(name, parse_grant(&role, &scope, &tenant)?)
        .sources(parse_names("sources", &sources)?)
        .consumers(parse_names("consumers", &consumers)?);
    let issued = visit.admin.add_key(&key).await?;
    let secret = issued.secret.expose_secret().to_owned();
    Ok(Done { notice: Some(Notice::Key { name: issued.key.name, secret }), to: None })
}

#[server(prefix = "/actions", endpoint = "revoke-key", protocol = By<Visit>)]
pub async fn revoke_key(id: String) -> Result<Done, Problem> {
    Visit::current().admin.revoke_key(parse_field("id", &id)?).await?;
    Ok(Done::saying("The key is revoked."))
}

/// A grant may come before a tenant's first message, so a mistyped name cannot be refused. The grant is made by
/// now, so a failed look must not say otherwise.
async fn doubt(visit: &Visit, grant: &Grant) -> String {
    match &grant.scope {
        Scope::Tenant(tenant) if matches!(visit.knows(tenant).await, Ok(false)) => {
            format!(" The tenant {:?} has no messages. Is that spelled right?", tenant.as_str())
        }
        _ => String::new(),
    }
}

fn parse_grant(role: &str, scope: &str, tenant: &str) -> Result<Grant, Problem> {
    Ok(Grant { scope: parse_scope(scope, tenant)?, role: parse_field("role", role)? })
}

fn parse_scope(scope: &str, tenant: &str) -> Result<Scope, Problem> {
    match (scope, tenant) {
        ("all", "") => Ok(Scope::AllTenants),
        ("all", _) => Err(Problem::invalid("tenant", "must be blank for a role on all tenants")),
        ("one", "") => Err(Problem::invalid("tenant", "is required for a role on one tenant")),
        ("one", name) => Ok(Scope::Tenant(parse_field("tenant", name)?)),
        _ => Err(Problem::invalid("scope", "must be one or all")),
    }
}

fn parse_names<T: FromStr>(field: &str, list: &str) -> Result<Vec<T>, Problem> {
    let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| parse_field(field, name)).collect()
}
