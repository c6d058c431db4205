//! An account's row, which both its grants and its password are changed under.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::authority::Authority;
use super::email;
use crate::{Error, Result, Tenant, Tx};

#[derive(sqlx::FromRow)]
pub(super) struct Account {
    pub id: Uuid,
    pub email: String,
    pub confined_to: Option<Tenant>,
    pub created_at: DateTime<Utc>,
    pub signed_in_at: Option<DateTime<Utc>>,
}

impl Account {
    /// The lock keeps a grant and a change of confinement from passing each other.
    pub async fn lock(tx: &mut Tx, email: &str) -> Result<Self> {
        sqlx::query_as(
            "select id, email, confined_to, created_at, signed_in_at
             from postroom.account where email = $1 for update",
        )
        .bind(email::normalize(email)?)
        .fetch_optional(&mut **tx)
        .await?
        .ok_or(Error::NotFound)
    }

    /// Locks an account that is wholly the caller's to manage.
    pub async fn lock_own(tx: &mut Tx, email: &str, authority: &Authority) -> Result<Self> {
        match Self::lock(tx, email).await {
            Ok(account) if authority.covers(account.confined_to.as_ref()) => Ok(account),
            // One answer for another's account and for none.
            Ok(_) | Err(Error::NotFound) if !authority.is_everywhere() => {
                Err(Error::Forbidden("a tenant's admin can do this only to accounts created within that tenant".into()))
            }
            other => other,
        }
    }
}
