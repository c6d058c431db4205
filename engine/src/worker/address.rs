//! Where a leased delivery goes.

use secrecy::SecretString;

use crate::{Error, Event, Failure, Id, Postroom, Recipient, Result};

/// A row of `postroom.addresses`. The secrets are still encrypted.
#[derive(Clone, sqlx::FromRow)]
pub(super) struct Address {
    pub id: Id,
    pub endpoint: Option<Id>,
    event: Id,
    replay_of: Option<Id>,
    url: Option<String>,
    secret: Option<Vec<u8>>,
    old_secret: Option<Vec<u8>>,
    headers: Option<Vec<u8>>,
}

impl Address {
    pub const SELECT: &str =
        "select id, endpoint, event, replay_of, url, secret, old_secret, headers from postroom.addresses($1, $2)";

    /// Gives the event its recipient, and the ids that the recipient knows it by.
    pub fn put_on(self, mut event: Event, postroom: &Postroom) -> Result<Event, Failure> {
        let (Some(id), Some(url)) = (self.endpoint, self.url) else {
            let error = "it was emitted before its destination had endpoints, or its endpoint was removed; \
                         discard it, and emit it again if it is still wanted";
            return Err(Failure::permanent(error).cause("it has no endpoint"));
        };
        let open = |encrypted: &Vec<u8>| -> Result<String> {
            Ok(String::from_utf8_lossy(&postroom.secret_key()?.decrypt(&event.tenant, encrypted)?).into_owned())
        };
        let unreadable = |error: Error| Failure::retry(error).cause("the endpoint's secret cannot be decrypted");

        let secrets = self.secret.iter().chain(&self.old_secret).map(|secret| open(secret).map(SecretString::from));
        let secrets = secrets.collect::<Result<_>>().map_err(unreadable)?;
        let headers = self.headers.as_ref().map(open).transpose().map_err(unreadable)?;
        let headers = headers.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default();
        event.recipient = Some(Recipient { id, url: url.into(), secrets, headers });
        (event.id, event.replay_of) = (self.event, self.replay_of);
        Ok(event)
    }
}
