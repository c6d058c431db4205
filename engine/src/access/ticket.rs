use std::net::IpAddr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::audit::Entry;
use super::authority::scope_of;
use super::throttle::Guesser;
use super::{Access, ClientAddr, password};
use crate::admin::{Channel, Grant, Principal, Role};
use crate::words::words;
use crate::{Error, Result, Tenant, Tx};

/// However busy a session is, its operator signs in again after this long.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

const MAX_USER_AGENT_CHARS: usize = 256;

words! {
    /// How someone signed in.
    #[derive(Default)]
    #[non_exhaustive]
    SignInMethod as "method" {
        /// With the account's password.
        #[default]
        Password = "password",
        /// Through the identity provider.
        Provider = "provider",
        /// With a link from the command line.
        Link = "link",
    }
}

/// Proof of a sign-in, to keep in a server-side session.
///
/// It stops working when the password changes, when the account is removed, and after seven days.
#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct Ticket {
    pub(super) operator: Uuid,
    pub(super) stamp: Uuid,
    pub(super) issued_at: DateTime<Utc>,
    #[serde(default)]
    #[sqlx(skip)]
    pub(super) origin: Origin,
}

/// What lets a person recognize one of their sessions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Origin {
    pub method: SignInMethod,
    pub address: Option<IpAddr>,
    pub user_agent: Option<String>,
}

impl Ticket {
    /// Matches the stamp too: the password may have been replaced while the old one was being checked.
    pub(super) async fn issue(tx: &mut Tx, operator: Uuid, stamp: Uuid, method: SignInMethod) -> Result<Option<Self>> {
        let ticket: Option<Self> = sqlx::query_as(
            "update postroom.account set signed_in_at = now()
             where id = $1 and stamp = $2
             returning id as operator, stamp, now() as issued_at",
        )
        .bind(operator)
        .bind(stamp)
        .fetch_optional(&mut **tx)
        .await?;
        Ok(ticket.map(|ticket| Self { origin: Origin { method, ..Origin::default() }, ..ticket }))
    }

    /// Notes the browser that gets it.
    #[must_use]
    pub fn given_to(mut self, client: ClientAddr, user_agent: Option<&str>) -> Self {
        self.origin.address = Some(client.0);
        self.origin.user_agent = user_agent.map(|text| text.chars().take(MAX_USER_AGENT_CHARS).collect());
        self
    }

    /// How it was obtained.
    pub fn method(&self) -> SignInMethod {
        self.origin.method
    }
}

impl Access {
    /// The operator behind a ticket with the grants that they hold now, or `None` if signed out.
    pub async fn operator(&self, ticket: &Ticket) -> Result<Option<Principal>> {
        let mut tx = self.begin().await?;
        let rows: Vec<(String, Option<Tenant>, Option<Role>)> = sqlx::query_as(
            "select o.email, g.tenant, g.role
             from postroom.account o
             left join postroom.account_grant g on g.operator = o.id
             where o.id = $1 and o.stamp = $2 and $3 > now() - $4
             order by g.tenant nulls first",
        )
        .bind(ticket.operator)
        .bind(ticket.stamp)
        .bind(ticket.issued_at)
        .bind(LIFETIME)
        .fetch_all(&mut *tx)
        .await?;
        tx.commit().await?;

        let Some((email, ..)) = rows.first() else { return Ok(None) };
        Ok(Some(Principal {
            name: email.clone(),
            channel: Channel::Console,
            credential: Some(ticket.operator),
            grants: rows
                .into_iter()
                .filter_map(|(_, tenant, role)| Some(Grant { scope: scope_of(tenant), role: role? }))
                .collect(),
        }))
    }

    /// Replaces the operator's own password. Every session ends but the one that keeps the new ticket.
    pub async fn change_password(&self, ticket: &Ticket, current: &SecretString, new: &SecretString) -> Result<Ticket> {
        let signed_out = || Error::Forbidden("sign in again".into());
        let guesser = Guesser::SignedIn { stamp: ticket.stamp };

        let mut tx = self.begin().await?;
        let (email, stored): (String, Option<String>) = sqlx::query_as(
            "select email, password_hash from postroom.account where id = $1 and stamp = $2 and $3 > now() - $4",
        )
        .bind(ticket.operator)
        .bind(ticket.stamp)
        .bind(ticket.issued_at)
        .bind(LIFETIME)
        .fetch_optional(&mut *tx)
        .await?
        .ok_or_else(signed_out)?;
        if let Some(wait) = guesser.charge(&mut tx).await? {
            let minutes = wait.as_secs().div_ceil(60);
            return Err(Error::Refused(format!("too many attempts; try again in {minutes} min")));
        }
        tx.commit().await?;

        if !password::verify(current, stored).await? {
            return Err(Error::invalid("current_password", "is wrong"));
        }
        let hash = password::hash(new).await?;

        // A confined account stays confined: whoever knew the old password may be the one typing.
        let mut tx = self.begin().await?;
        let renewed: Ticket = sqlx::query_as(
            "update postroom.account set password_hash = $3, stamp = default, link_hash = null
             where id = $1 and stamp = $2
             returning id as operator, stamp, now() as issued_at",
        )
        .bind(ticket.operator)
        .bind(ticket.stamp)
        .bind(hash)
        .fetch_optional(&mut *tx)
        .await?
        .ok_or_else(signed_out)?;
        guesser.refund(&mut tx).await?;
        Entry::own(&email, "change_password", "").write(&mut tx).await?;
        tx.commit().await?;
        Ok(Ticket { origin: ticket.origin.clone(), ..renewed })
    }
}
