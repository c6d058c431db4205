//! Sending events through a real relay.

use std::time::Duration;

use anyhow::Result;
use postroom::admin::Summary;
use postroom::{Id, NewEvent, Payload, Policy, State};
use postroom_connectors::DestinationConfig;

use crate::stage::{Stage, until};

pub const TRACEPARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

/// Digits that a round trip through a float or `jsonb` would change.
pub const EXACT: &str = r#"{"total": 1.10,  "n": 9007199254740993}"#;

/// An event for the tenant `acme`, with the given aggregate id and payload, and further setters.
macro_rules! event {
    ($aggregate:expr, $payload:expr $(, $setter:ident = $value:expr)* $(,)?) => {
        postroom::NewEvent::builder()
            .tenant("acme")
            .aggregate_type("order")
            .aggregate_id($aggregate)
            .event_type("order.paid")
            .payload($payload)
            $(.$setter($value))*
            .build()?
    };
}
pub(crate) use event;

pub fn json(text: &str) -> Payload {
    Payload::raw_json(text.to_owned())
}

impl Stage {
    /// Emits the events, and runs the destination that `table` describes until each has had one try.
    pub async fn send(&self, table: &str, events: Vec<NewEvent>) -> Result<Vec<Summary>> {
        let config: DestinationConfig = toml::from_str(&format!("name = 'default'\n{table}"))?;
        let relay =
            config.relay().await?.policy(Policy { first_backoff: Duration::from_secs(600), ..Policy::default() });
        let ids = self.emit(events).await?;
        let worker = self.postroom.worker().relay(relay).start().await?;

        let admin = self.admin().for_tenant(&"acme".parse()?)?;
        let mut tried = Vec::new();
        for id in ids {
            let waiting = until("a first attempt", async || {
                let event = admin.get(id).await?;
                Ok((!matches!(event.state, State::Pending | State::Processing)).then_some(event))
            });
            tried.push(waiting.await?);
        }
        worker.shutdown().await;
        Ok(tried)
    }

    pub async fn emit(&self, events: Vec<NewEvent>) -> Result<Vec<Id>> {
        let mut tx = self.postroom.pool().begin().await?;
        let ids = postroom::emit_batch(&mut tx, events).await?;
        tx.commit().await?;
        Ok(ids)
    }
}
