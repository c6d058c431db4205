use chrono::{DateTime, Utc};

use crate::admin::{TenantAdmin, model};
use crate::{Error, Id, Queue, Result, State};

model! {
    /// A member of a replay tree.
    #[derive(sqlx::FromRow)]
    pub struct Relative {
        /// The message.
        pub id: Id,
        /// The message that it replays. `None` for the original.
        pub parent: Option<Id>,
        /// Its consumer or destination.
        #[serde(flatten)]
        #[sqlx(flatten)]
        pub queue: Queue,
        /// Where it stands.
        pub state: State,
        /// When it was stored.
        pub created_at: DateTime<Utc>,
        /// Who asked for the replay.
        pub actor: Option<String>,
        /// Why.
        pub reason: Option<String>,
    }
}

impl TenantAdmin {
    /// The whole replay tree that a message belongs to, oldest first.
    pub async fn lineage(&self, id: Id) -> Result<Vec<Relative>> {
        let query = sqlx::query_as(
            "select e.id, e.replay_of as parent, e.kind, e.queue, e.created_at, a.actor, a.reason,
                    (select s.state from postroom.status s where s.id = e.id)
             from postroom.envelope e
             left join postroom.audit a on a.result = e.id
             where e.id = any (array(
                 select postroom.tree(coalesce(m.replay_root, m.id)) from postroom.envelope m where m.id = $1
             ))
             order by e.id",
        );
        let tree: Vec<Relative> = query.bind(id).fetch_all(&mut *self.read().await?).await?;
        if tree.is_empty() { Err(Error::NotFound) } else { Ok(tree) }
    }
}
