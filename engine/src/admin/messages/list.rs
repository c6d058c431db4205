use super::summary;
use crate::admin::{Admin, Page, Paging, Summary, TenantAdmin, setters};
use crate::names::check_optional;
use crate::{Id, Kind, Result, State, Tx};

/// Which messages to list. Every field that is set must match exactly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    /// Receipts or events.
    pub kind: Kind,
    /// Their state.
    pub state: Option<State>,
    /// Their consumer or destination.
    pub queue: Option<String>,
    /// The sender's id. Replays of the message match too.
    pub message_id: Option<String>,
    /// Their ordering key.
    pub ordering_key: Option<String>,
    /// The cause of which they died, as the principal is shown it.
    pub cause: Option<String>,
    #[doc(hidden)]
    pub more: MoreFields,
}

/// Lets [`Filter`] gain fields, as `#[non_exhaustive]` would, and still allows `..Filter::new(kind)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MoreFields;

impl Filter {
    /// All messages of a kind.
    pub fn new(kind: Kind) -> Self {
        Self { kind, state: None, queue: None, message_id: None, ordering_key: None, cause: None, more: MoreFields }
    }

    setters!(state: State, queue: String, message_id: String, ordering_key: String, cause: String);

    /// The newest `count` matching ids that lie strictly between the two bounds.
    pub(in crate::admin) async fn ids(
        &self,
        tx: &mut Tx,
        after: Option<Id>,
        before: Option<Id>,
        count: i32,
    ) -> Result<Vec<Id>> {
        check_optional("queue", self.queue.as_deref())?;
        check_optional("message_id", self.message_id.as_deref())?;
        check_optional("ordering_key", self.ordering_key.as_deref())?;
        check_optional("cause", self.cause.as_deref())?;

        let by_name = self.message_id.is_some() || self.ordering_key.is_some();
        let mut query = sqlx::query_scalar(if by_name {
            "select e.id
             from postroom.envelope e
             where e.kind = $1 and ($2 is null or e.queue = $2)
               and ($3 is null or (select s.state from postroom.status s where s.id = e.id) = $3)
               and ($4 is null or $4 = (
                   select postroom.shown_cause(o.tenant, o.cause, o.public_cause) from postroom.outcome o where o.id = e.id
               ))
               and ($5 is null or e.id > $5) and ($6 is null or e.id < $6)
               and ($8 is null or e.id = any (array(select postroom.with_message_id($8))))
               and ($9 is null or e.ordering_key = $9)
             order by e.id desc
             limit $7"
        } else {
            "select unnest(postroom.newest($1, $2, $3, $4, $5, $6, $7))"
        })
        .bind(self.kind)
        .bind(&self.queue)
        .bind(self.state)
        .bind(&self.cause)
        .bind(after)
        .bind(before)
        .bind(count);
        if by_name {
            query = query.bind(&self.message_id).bind(&self.ordering_key);
        }
        Ok(query.fetch_all(&mut **tx).await?)
    }

    async fn count_newer(&self, mut tx: Tx, than: Id) -> Result<i64> {
        Ok(self.ids(&mut tx, Some(than), None, Paging::MAX_LIMIT as i32).await?.len() as i64)
    }
}

impl TenantAdmin {
    /// This tenant's messages, newest first.
    pub async fn list(&self, filter: &Filter, paging: Paging) -> Result<Page<Summary>> {
        let mut tx = self.read().await?;
        let ids = filter.ids(&mut tx, None, paging.cursor, paging.fetch()?).await?;
        Ok(paging.page(self.summaries(&mut tx, &ids).await?, |summary| summary.id))
    }

    /// How many matching messages are newer than the given one, up to 200.
    pub async fn count_newer(&self, filter: &Filter, than: Id) -> Result<i64> {
        filter.count_newer(self.read().await?, than).await
    }
}

impl Admin {
    /// The messages of all the principal's tenants, newest first, without error texts.
    pub async fn list(&self, filter: &Filter, paging: Paging) -> Result<Page<Summary>> {
        let mut tx = self.read().await?;
        let ids = filter.ids(&mut tx, None, paging.cursor, paging.fetch()?).await?;
        Ok(paging.page(summary::load(&mut tx, &ids).await?, |summary| summary.id))
    }

    /// How many matching messages are newer than the given one, up to 200.
    pub async fn count_newer(&self, filter: &Filter, than: Id) -> Result<i64> {
        filter.count_newer(self.read().await?, than).await
    }
}
