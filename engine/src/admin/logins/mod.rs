//! The database logins that reach Postroom, and the rights of narrow ones.

mod grant;
mod model;

pub use model::{Login, PayloadReach, Power, Rights};

use crate::admin::{Admin, Check, Role};
use crate::{Result, Tx};

impl Admin {
    /// Every database login that reaches Postroom, and what it may do. Needs an all-tenant admin.
    pub async fn logins(&self) -> Result<Vec<Login>> {
        self.require_everywhere(Role::Admin)?;
        list(&mut self.read().await?).await
    }
}

pub(crate) async fn list(tx: &mut Tx) -> Result<Vec<Login>> {
    let query =
        "select login, can_log_in, narrowed, powers, accepts, consumes, relays, emits, payloads from postroom.logins()";
    Ok(sqlx::query_as(query).fetch_all(&mut **tx).await?)
}

/// Run it as the login, whose search path it looks at.
pub(in crate::admin) async fn checks(connection: &mut sqlx::PgConnection) -> Result<Vec<Check>> {
    Ok(sqlx::query_as(include_str!("checks.sql")).fetch_all(connection).await?)
}
