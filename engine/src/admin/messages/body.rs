use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use sqlx::types::Json;

use crate::admin::TenantAdmin;
use crate::{Error, Id, Result};

/// A payload, or the start of one.
#[derive(Clone)]
#[non_exhaustive]
pub struct Body {
    /// Exactly the stored bytes, up to the limit that was asked for.
    pub bytes: Bytes,
    /// The size of the whole payload.
    pub size: i32,
    /// Its media type, as the sender gave it.
    pub content_type: String,
    /// The message's transport headers.
    pub headers: BTreeMap<String, String>,
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body")
            .field("size", &self.size)
            .field("content_type", &self.content_type)
            .finish_non_exhaustive()
    }
}

#[derive(sqlx::FromRow)]
struct Stored {
    bytes: Option<Vec<u8>>,
    size: i32,
    content_type: String,
    headers: Option<Json<BTreeMap<String, String>>>,
}

impl TenantAdmin {
    /// A message's payload, up to `max` bytes. It needs the operator role, and is audited.
    pub async fn payload(&self, id: Id, max: Option<usize>) -> Result<Body> {
        self.body(id, None, max).await
    }

    /// The body of a conflicting delivery, by its number in the timeline.
    pub async fn conflict_payload(&self, id: Id, number: i32, max: Option<usize>) -> Result<Body> {
        self.body(id, Some(number), max).await
    }

    async fn body(&self, id: Id, conflict: Option<i32>, max: Option<usize>) -> Result<Body> {
        let mut tx = self.operate().await?;
        let stored: Option<Stored> = sqlx::query_as(
            "select substr(p.body, 1, $3) as bytes, e.size, e.content_type, e.headers
             from postroom.envelope e
             join postroom.payload p on p.id = e.id
             where e.id = $1 and $2 is null
             union all
             select substr(c.body, 1, $3), c.size, c.content_type, null
             from postroom.conflict c
             where c.id = $1 and c.number = $2",
        )
        .bind(id)
        .bind(conflict)
        .bind(max.unwrap_or(usize::MAX).min(1 << 30) as i32)
        .fetch_optional(&mut *tx)
        .await?;
        let stored = stored.ok_or(Error::NotFound)?;
        let Some(bytes) = stored.bytes else {
            let purger =
                "select coalesce(max(actor), 'retention') from postroom.audit where subject = $1 and action = 'purge'";
            let purger: String = sqlx::query_scalar(purger).bind(id).fetch_one(&mut *tx).await?;
            return Err(Error::Refused(format!("the payload was purged by {purger}")));
        };

        sqlx::query(
            "insert into postroom.audit (tenant, action, subject, kind, queue, message_id, detail)
             select tenant, 'view_payload', id, kind, queue, message_id, 'conflict ' || $2
             from postroom.envelope
             where id = $1",
        )
        .bind(id)
        .bind(conflict)
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;

        let headers = stored.headers.map(|headers| headers.0).unwrap_or_default();
        Ok(Body { bytes: bytes.into(), size: stored.size, content_type: stored.content_type, headers })
    }
}
