//! Where the alerts about incidents go: a signed webhook, Slack or PagerDuty.

mod notice;
mod pagerduty;
mod service;
mod slack;

use std::time::Duration;

use postroom::admin::{Admin, IncidentType};
use postroom::{Policy, Relay};
use serde::Deserialize;

use crate::Error;
use crate::config::Table;
use crate::webhook::WebhookDestination;
use pagerduty::PagerDuty;
use slack::Slack;

/// An `[[alert]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct AlertConfig {
    name: String,
    incidents: Vec<IncidentType>,
    target: Target,
}

#[derive(Clone, Debug)]
enum Target {
    Webhook(WebhookDestination),
    Slack(Slack),
    PagerDuty(PagerDuty),
}

impl Target {
    fn kind(&self) -> &'static str {
        match self {
            Self::Webhook(_) => "webhook",
            Self::Slack(_) => "slack",
            Self::PagerDuty(_) => "pagerduty",
        }
    }
}

impl AlertConfig {
    /// The table's `name`, or else its `kind`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Checks the settings, registers the target, and makes the relay that sends its alerts. Their links start
    /// with `console_url`.
    pub async fn relay(&self, admin: &Admin, console_url: &str) -> Result<Relay, Error> {
        let register = || admin.register_alert_target(&self.name, self.target.kind(), &self.incidents, console_url);
        // The publisher comes first, so that a target with a mistake in it is never registered.
        let relay = async {
            Ok(match &self.target {
                Target::Webhook(to) => {
                    let to = to.publisher()?;
                    Relay::new(register().await?.as_str(), to)
                }
                Target::Slack(to) => {
                    let to = to.publisher()?;
                    Relay::new(register().await?.as_str(), to)
                }
                Target::PagerDuty(to) => {
                    let to = to.publisher()?;
                    Relay::new(register().await?.as_str(), to)
                }
            })
        };
        // An alert is no use an hour late, so it is tried every minute, for a day.
        let policy = Policy {
            concurrency: 1,
            deadline: Some(Duration::from_secs(10)),
            max_attempts: 1440,
            max_backoff: Duration::from_secs(60),
            ..Policy::default()
        };
        Ok(relay.await.map_err(|error: Error| error.of("alert", &self.name))?.policy(policy))
    }
}

impl TryFrom<Table> for AlertConfig {
    type Error = String;

    fn try_from(mut table: Table) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Heading {
            name: Option<String>,
            kind: String,
            incidents: Option<Vec<IncidentType>>,
        }

        let Heading { name, kind, incidents } = table.take(&["name", "kind", "incidents"]).parse()?;
        let target = match kind.as_str() {
            "webhook" => Target::Webhook(table.parse()?),
            "slack" => Target::Slack(table.parse()?),
            "pagerduty" => Target::PagerDuty(table.parse()?),
            kind => return Err(format!("unknown kind `{kind}`; expected one of webhook, slack, pagerduty")),
        };
        // Any stranger can have requests refused, and must not be able to wake somebody that way.
        let by_default = |of: &IncidentType| *of != IncidentType::Refused || !matches!(target, Target::PagerDuty(_));
        let incidents = incidents.unwrap_or_else(|| IncidentType::ALL.into_iter().filter(by_default).collect());
        if incidents.is_empty() {
            return Err("`incidents`: must list at least one type; leave it out for the default".into());
        }
        Ok(Self { name: name.unwrap_or(kind), incidents, target })
    }
}
