use leptos::prelude::*;
use postroom::admin::{Incident, IncidentState, IncidentType};

use super::{Badge, Callout, Clock, Shape, Tone, words};
use crate::request::Visit;

#[component]
pub fn IncidentBadge(incident: Incident) -> impl IntoView {
    let (text, tone, shape) = match incident.state {
        IncidentState::Resolved => ("Resolved", Tone::Plain, Shape::CHECK),
        _ if incident.snoozed_until.is_some() => ("Snoozed", Tone::Plain, Shape::CLOCK),
        _ if incident.acknowledged_by.is_some() => ("Acknowledged", Tone::Active, Shape::PERSON),
        _ => ("Open", Tone::Warning, Shape::BELL),
    };
    view! { <Badge text tone shape /> }
}

/// "60 messages in 30 tenants"
pub fn incident_extent(incident: &Incident) -> String {
    match incident.r#type {
        IncidentType::BrokerLost => "Nothing arrives from it".to_owned(),
        IncidentType::Unrouted | IncidentType::Refused if incident.message_count == 1 => "1 delivery".to_owned(),
        IncidentType::Unrouted | IncidentType::Refused => {
            format!("{} deliveries", words::number(incident.message_count))
        }
        other => format!(
            "{} in {}",
            words::counted(
                incident.message_count,
                if other == IncidentType::EndpointDisabled { "endpoint" } else { "message" }
            ),
            words::tenants(incident.tenant_count, &incident.tenants)
        ),
    }
}

/// The open incidents that nobody has snoozed, in one line that leads with the largest.
#[component]
pub fn IncidentBanner(incidents: Vec<Incident>) -> impl IntoView {
    let visit = Visit::current();
    let largest = incidents.iter().max_by_key(|incident| (incident.message_count, incident.id))?;
    let taken = largest.acknowledged_by.as_ref().map(|name| format!(" Acknowledged by {name}.")).unwrap_or_default();
    let detail = format!(" {}, since {}.{taken}", incident_extent(largest), Clock::current().short(largest.started_at));
    let (lead, label, url) = match incidents.len() {
        1 => ("Incident".to_owned(), "See the incident", visit.link(&format!("/incidents/{}", largest.id))),
        _ => ("Several incidents are open. The largest".to_owned(), "See the incidents", visit.link("/incidents")),
    };
    let headline = format!("{lead}: {}.", largest.title);
    Some(view! {
        <Callout tone=Tone::Warning shape=Shape::BELL>
            <p><strong>{headline}</strong>{detail}</p>
            <a class="button small" href=url>{label}</a>
        </Callout>
    })
}
