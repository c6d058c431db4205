//! Slack's incoming webhooks.

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::notice::{Notice, Occasion, shortened};
use super::service::Service;
use crate::{Error, Tls};

/// A section's text takes 3,000 characters and a field 2,000. Escaping makes up to five of one.
const TEXT_BYTES: usize = 3000 / 5;
const FIELD_BYTES: usize = 2000 / 5;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Slack {
    url: SecretString,
    #[serde(default)]
    tls: Tls,
}

impl Slack {
    pub fn publisher(&self) -> Result<Service, Error> {
        Service::new(&self.url, &self.tls, Box::new(message))
    }
}

fn message(notice: &Notice) -> Value {
    let headline = escaped(&shortened(&notice.headline(), TEXT_BYTES));
    let field = |(name, value): (&str, String)| plain(&escaped(&shortened(&format!("{name}: {value}"), FIELD_BYTES)));
    let fields: Vec<_> = notice.details().into_iter().map(field).collect();
    let mut summary = json!({ "type": "section", "text": plain(&headline) });
    if !fields.is_empty() {
        summary["fields"] = fields.into();
    }
    // A link, since a button would call back to a Slack app.
    let label = if notice.occasion == Occasion::Test { "Open the console" } else { "Open the incident" };
    let link = json!({ "type": "mrkdwn", "text": format!("<{}|{label}>", escaped(&notice.facts.url)) });
    json!({ "text": headline, "unfurl_links": false, "blocks": [summary, { "type": "section", "text": link }] })
}

fn plain(text: &str) -> Value {
    json!({ "type": "plain_text", "text": text, "emoji": false })
}

/// Keeps a tenant's name from becoming a mention or a link.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
