//! The filters that the page and its export share. The form holds times in the operator's zone, and the address in UTC.

use axum::response::Redirect;
use chrono::{DateTime, NaiveDateTime, SecondsFormat, Utc};
use chrono_tz::Tz;
use leptos::prelude::*;
use postroom::Tenant;
use postroom::admin::AuditFilter;

use crate::kit::{Clock, Field, Select, words};
use crate::request::{Problem, Url, Visit, parse_field};

/// Besides `tenant`.
pub const FILTERS: &[&str] = &["actor", "action", "subject", "since", "until"];

pub fn filter_in(visit: &Visit, url: &Url) -> Result<AuditFilter, Problem> {
    let text = |name| url.text(name).map(str::trim).filter(|text| !text.is_empty());
    Ok(AuditFilter::default()
        .tenant(url.get::<Tenant>("tenant")?.or(visit.tenant.clone()))
        .actor(text("actor").map(str::to_owned))
        .action(text("action").map(str::to_owned))
        .subject(text("subject").map(|id| parse_field("subject", id)).transpose()?)
        .since(url.time("since")?)
        .until(url.time("until")?))
}

/// The address for what the form sent.
pub async fn address_of_form(visit: &Visit) -> Result<Url, Problem> {
    let mut url = visit.url.without("zone");
    if let Some(zone) = visit.url.get::<Tz>("zone")? {
        for name in ["since", "until"] {
            let at = url.text(name).map(|text| in_utc(name, text, zone)).transpose()?;
            url = url.maybe(name, at.map(|at| at.to_rfc3339_opts(SecondsFormat::Secs, true)));
        }
    }
    // A tenant's name can end in a space, but a pasted one far more often does.
    if let Some(tenant) = visit.tenant.as_ref().filter(|tenant| tenant.as_str().trim() != tenant.as_str())
        && !(visit.admin.for_tenant(tenant).is_ok() && visit.knows(tenant).await?)
    {
        url = url.maybe("tenant", Some(tenant.as_str().trim()).filter(|name| !name.is_empty()));
    }
    Ok(url)
}

pub async fn apply(visit: Visit) -> Result<Redirect, Problem> {
    Ok(Redirect::to(&address_of_form(&visit).await?.at("/audit").to_string()))
}

/// Where clocks go back, a range takes in both of the hours that its end could mean.
fn in_utc(name: &str, text: &str, zone: Tz) -> Result<DateTime<Utc>, Problem> {
    let parsed = |format| NaiveDateTime::parse_from_str(text, format).ok();
    let local = parsed("%Y-%m-%dT%H:%M:%S").or(parsed("%Y-%m-%dT%H:%M")).map(|time| time.and_local_timezone(zone));
    let at = local.and_then(|local| if name == "since" { local.earliest() } else { local.latest() });
    at.map(|at| at.to_utc()).ok_or_else(|| Problem::invalid(name, &format!("must be a time that exists in {zone}")))
}

#[component]
pub fn Filters(filter: AuditFilter) -> impl IntoView {
    let AuditFilter { tenant, actor, action, subject, since, until, .. } = filter;
    let mut options = vec![(String::new(), "Every action".to_owned())];
    options.extend(words::ACTIONS.iter().map(|&(name, words)| (name.to_owned(), words.to_owned())));
    if let Some(other) = action.clone().filter(|action| options.iter().all(|(name, _)| name != action)) {
        options.push((other.clone(), words::action(&other)));
    }
    let subject =
        subject.map(|id| view! { <Field label="Message"><input name="subject" value=id.to_string() /></Field> });
    let clock = Clock::current();
    let time = |label: &str, name: &'static str, at: Option<DateTime<Utc>>| {
        view! {
            <label class="field">
                <span>{format!("{label} ({})", clock.zone)}</span>
                <input name=name type="datetime-local" value=at.map(|at| clock.format(at, "%Y-%m-%dT%H:%M")) />
            </label>
        }
        .into_any()
    };
    view! {
        <form id="filters" class="filters labelled" action="/audit/filter">
            <input type="hidden" name="zone" value=clock.zone.name() />
            <Field label="Tenant">
                <input name="tenant" value=tenant.map(|name| name.to_string()) placeholder="Any" />
            </Field>
            <Field label="Actor"><input name="actor" value=actor placeholder="Anyone" /></Field>
            <Field label="Action"><Select name="action" options chosen=action.unwrap_or_default() /></Field>
            {subject}
            {time("From", "since", since)}
            {time("Until", "until", until)}
            <button class="button">"Filter"</button>
        </form>
    }
}
