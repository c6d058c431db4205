//! Who may use the console and the HTTP API: operators, their grants and sessions, and API keys.
//!
//! [`Access`] turns a password, a session's [`Ticket`] or a key into a
//! [`Principal`](crate::admin::Principal). It reads the database every time, so whatever is revoked
//! stops working on the next request. Managing accounts and keys hangs off
//! [`Admin`](crate::admin::Admin), which checks the caller's own grants.

mod account;
mod audit;
mod authority;
mod email;
mod grants;
mod key_holder;
mod keys;
mod operators;
mod password;
mod sessions;
mod sign_in;
mod throttle;
mod ticket;
mod token;

pub use grants::HeldGrant;
pub use key_holder::KeyHolder;
pub use keys::{ApiKey, IssuedKey, NewKey};
pub use operators::Operator;
pub use password::MIN_PASSWORD_CHARS;
pub use secrecy::{ExposeSecret, SecretString};
pub use sessions::{Session, Sessions};
pub use sign_in::{Attempt, DEVICE_LIFETIME, SignIn};
pub use throttle::ClientAddr;
pub use ticket::Ticket;

use crate::{DbRole, Postroom, Result, Tx};

/// Checks passwords, sessions and keys.
#[derive(Clone, Debug)]
pub struct Access {
    postroom: Postroom,
}

impl Postroom {
    /// Sign-in, sessions and keys.
    pub fn access(&self) -> Access {
        Access { postroom: self.clone() }
    }
}

impl Access {
    async fn begin(&self) -> Result<Tx> {
        self.postroom.begin_as(DbRole::Auth).await
    }
}
