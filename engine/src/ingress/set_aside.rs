use std::collections::BTreeMap;

use serde_json::json;
use tokio::time::timeout;

use super::{Delivery, Ingress};
use crate::handle::CALL_LIMIT;
use crate::words::words;
use crate::{DbRole, Id, Result};

words! {
    /// Why a delivery did not become a receipt.
    Reason as "reason" {
        /// Nothing in it gives a tenant.
        NoTenant = "no_tenant",
        /// It has no message id.
        NoId = "no_id",
        /// It is over its source's size limit.
        TooLarge = "too_large",
        /// Some other part of it is unusable.
        Invalid = "invalid",
    }
}

impl Ingress {
    /// Durably keeps an authentic delivery that cannot be accepted, for an admin to assign or discard.
    /// Once this returns `Ok`, acknowledge it. Another copy of it gets the same id.
    ///
    /// `detail` is a sentence that viewers will see, so it must not quote the payload.
    pub async fn set_aside(&self, delivery: &Delivery, reason: Reason, detail: &str) -> Result<Id> {
        let content = &delivery.content;
        let headers: BTreeMap<_, _> = content.headers.iter().map(|(name, value)| (text(name), text(value))).collect();
        let facts = json!({
            "source": delivery.source,
            "consumers": delivery.consumers,
            "reason": reason,
            "detail": text(detail),
            "origin": content.origin.as_deref().map(text),
            "message_id": content.message_id.as_deref().map(text),
            "event_type": text(&content.event_type),
            "schema_version": content.schema_version.unwrap_or(1),
            "content_type": text(content.effective_type()),
            "ordering_key": content.ordering_key.as_deref().map(text),
            "correlation_id": content.correlation_id.as_deref().map(text),
            "causation_id": content.causation_id.as_deref().map(text),
            "traceparent": content.traceparent.as_deref().map(text),
            "tracestate": content.tracestate.as_deref().map(text),
            "headers": (!headers.is_empty()).then_some(headers),
        });
        let store = async {
            let mut tx = self.postroom.begin_as(DbRole::Worker).await?;
            let id = sqlx::query_scalar("select postroom.set_aside($1, $2, $3)")
                .bind(facts)
                .bind(&*content.body)
                .bind(&content.fingerprint)
                .fetch_one(&mut *tx)
                .await?;
            tx.commit().await?;
            Ok(id)
        };
        timeout(3 * CALL_LIMIT, store).await?
    }
}

/// This is the last resort for a message, so it must take even what PostgreSQL's text cannot hold.
fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
