use serde::Serialize;

use super::account::Account;
use super::audit::Entry;
use super::authority::{Authority, tenant_of};
use crate::admin::{Admin, Grant, Principal, Role, Scope};
use crate::{Error, Result, Tenant, Tx};

/// A role that an account holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct HeldGrant {
    /// Absent for a grant on all tenants.
    pub tenant: Option<Tenant>,
    /// What the account may do there.
    pub role: Role,
}

impl Admin {
    /// Gives an account a role, in place of any that it had in the same scope.
    pub async fn grant(&self, email: &str, grant: &Grant) -> Result<()> {
        check(&Authority::of(self.principal())?, grant)?;
        let mut tx = self.begin_managing().await?;
        let account = Account::lock(&mut tx, email).await?;
        if grant.role != Role::Admin {
            keep_own_admin_role(self.principal(), &account, &grant.scope)?;
        }
        if account.confined_to.is_some() && account.confined_to.as_ref() != tenant_of(&grant.scope) {
            return Err(Error::Refused(format!(
                "another tenant's admin may know the password of {}; an admin of all tenants must set a new one first",
                account.email
            )));
        }
        store(&mut tx, self.principal(), &account, grant).await?;
        Ok(tx.commit().await?)
    }

    /// Takes away an account's role in one scope, from its next request on.
    pub async fn revoke(&self, email: &str, scope: &Scope) -> Result<()> {
        let tenant = tenant_of(scope);
        Authority::of(self.principal())?.require(tenant)?;
        let mut tx = self.begin_managing().await?;
        let account = Account::lock(&mut tx, email).await?;
        keep_own_admin_role(self.principal(), &account, scope)?;
        let role = sqlx::query_scalar(
            "delete from postroom.account_grant where operator = $1 and tenant is not distinct from $2 returning role",
        )
        .bind(account.id)
        .bind(tenant)
        .fetch_optional(&mut *tx)
        .await?
        .ok_or(Error::NotFound)?;
        Entry::by(self.principal(), "revoke", tenant, &describe(&account, role, tenant)).write(&mut tx).await?;
        Ok(tx.commit().await?)
    }
}

/// Only another admin takes the role away, so that one is always left.
fn keep_own_admin_role(principal: &Principal, account: &Account, scope: &Scope) -> Result<()> {
    let holds_it = principal.grants.iter().any(|held| held.role == Role::Admin && held.scope == *scope);
    if holds_it && principal.credential == Some(account.id) {
        return Err(Error::Refused("you cannot give up your own admin role; ask another admin".into()));
    }
    Ok(())
}

pub(super) fn check(authority: &Authority, grant: &Grant) -> Result<()> {
    authority.require(tenant_of(&grant.scope))?;
    if grant.role == Role::Sender {
        return Err(Error::invalid("role", "must be viewer, operator or admin; only a key can be a sender"));
    }
    Ok(())
}

pub(super) async fn store(tx: &mut Tx, by: &Principal, account: &Account, grant: &Grant) -> Result<()> {
    let tenant = tenant_of(&grant.scope);
    sqlx::query(
        "insert into postroom.account_grant (operator, tenant, role) values ($1, $2, $3)
         on conflict on constraint one_role_per_scope do update set role = excluded.role",
    )
    .bind(account.id)
    .bind(tenant)
    .bind(grant.role)
    .execute(&mut **tx)
    .await?;
    Entry::by(by, "grant", tenant, &describe(account, grant.role, tenant)).write(tx).await
}

pub(super) fn describe(account: &Account, role: Role, tenant: Option<&Tenant>) -> String {
    let scope = if tenant.is_some() { "" } else { " on all tenants" };
    format!("{} as {role}{scope}", account.email)
}
