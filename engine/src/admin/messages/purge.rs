use crate::admin::{Role, Summary, TenantAdmin, model};
use crate::names::check_text;
use crate::{Error, Id, Result, Version};

model! {
    /// The answer to a purge.
    #[derive(sqlx::FromRow)]
    pub struct Purged {
        /// The message and its copies.
        pub messages: Vec<Id>,
        /// How many of them were unfinished or DEAD, and are now DISCARDED.
        pub discarded: i32,
    }
}

impl TenantAdmin {
    /// The messages that hold this one's content, itself included: its replays and corrections, and what the same
    /// delivery made for other consumers. These are what a purge or an export of it takes.
    pub async fn copies(&self, id: Id) -> Result<Vec<Summary>> {
        let mut tx = self.read().await?;
        let ids: Vec<Id> = sqlx::query_scalar("select postroom.copies_of($1)").bind(id).fetch_one(&mut *tx).await?;
        if ids.is_empty() {
            return Err(Error::NotFound);
        }
        let mut copies = self.admin().summaries(tx, &ids).await?;
        copies.sort_by_key(|copy| copy.id);
        Ok(copies)
    }

    /// Deletes the payloads, headers, conflicting bodies and error texts of a message and its [`copies`](Self::copies),
    /// for good. Those that are unfinished or DEAD are discarded. A resend is still a duplicate. It is refused while one
    /// of them is PROCESSING. Needs the admin role, and is audited.
    pub async fn purge(&self, id: Id, seen: Version, reason: &str) -> Result<Purged> {
        self.require(Role::Admin)?;
        check_text("reason", reason)?;
        let query = sqlx::query_as("select messages, discarded from postroom.purge_message($1, $2, $3)");
        self.act(id, seen, query.bind(id).bind(seen).bind(reason)).await
    }
}
