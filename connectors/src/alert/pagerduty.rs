//! PagerDuty's Events API v2.

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::notice::{Notice, Occasion, shortened};
use super::service::Service;
use crate::{Error, Tls};

const SUMMARY_BYTES: usize = 1024;
const DETAIL_BYTES: usize = 4096;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PagerDuty {
    routing_key: SecretString,
    #[serde(default = "events_api")]
    url: SecretString,
    #[serde(default)]
    tls: Tls,
}

fn events_api() -> SecretString {
    "https://events.pagerduty.com/v2/enqueue".into()
}

impl PagerDuty {
    pub fn publisher(&self) -> Result<Service, Error> {
        let key: SecretString = self.routing_key.expose_secret().trim().into();
        if key.expose_secret().len() != 32 {
            return Err(Error::setting("routing_key", "must be the 32 characters of an Events API v2 integration key"));
        }
        Service::new(&self.url, &self.tls, Box::new(move |notice| event(notice, key.expose_secret())))
    }
}

/// The incident's id is the `dedup_key`, so a repeated alert pages nobody twice, and the last one resolves the page.
fn event(notice: &Notice, routing_key: &str) -> Value {
    let facts = &notice.facts;
    if notice.occasion == Occasion::Resolved {
        return json!({ "routing_key": routing_key, "dedup_key": facts.id, "event_action": "resolve" });
    }
    let detail = |(name, value): (&str, String)| (name.to_owned(), shortened(&value, DETAIL_BYTES).into());
    let details: Map<_, _> = notice.details().into_iter().map(detail).collect();
    let severity = match facts.r#type.as_deref() {
        None => "info",
        Some("failing" | "no_worker" | "backlog_full" | "broker_lost") => "error",
        Some(_) => "warning",
    };
    let mut payload = json!({
        "summary": shortened(&notice.headline(), SUMMARY_BYTES),
        "source": "postroom",
        "severity": severity,
        "class": facts.r#type.as_deref().unwrap_or("test"),
        "custom_details": details,
    });
    if let Some(started_at) = facts.started_at {
        payload["timestamp"] = json!(started_at);
    }
    json!({
        "routing_key": routing_key,
        "dedup_key": facts.id,
        "event_action": "trigger",
        "payload": payload,
        "client": "Postroom",
        "client_url": facts.url,
        "links": [{ "href": facts.url, "text": "Open in Postroom" }],
    })
}
