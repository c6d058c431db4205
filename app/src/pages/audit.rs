//! Who did what, and why.

use leptos::prelude::*;
use postroom::admin::{AuditEntry, AuditFilter, Format};

use crate::frame::Page;
use crate::kit::{Empty, Field, Heading, Pager, Select, Shape, Table, Time, clipped, datetime_value, words};
use crate::request::{Problem, Url, Visit};

/// The parameters that the page and its export share, besides `tenant`.
pub const AUDIT_FILTERS: &[&str] = &["actor", "action", "subject", "since", "until"];

pub fn audit_filter(visit: &Visit) -> Result<AuditFilter, Problem> {
    // An account's address is stored in lower case.
    let actor = visit.url.text("actor").map(str::trim);
    let actor =
        actor.map(|name| if name.contains('@') && !name.contains(' ') { name.to_lowercase() } else { name.to_owned() });
    Ok(AuditFilter::default()
        .tenant(visit.tenant.clone())
        .actor(actor)
        .action(visit.url.get("action")?)
        .subject(visit.url.get("subject")?)
        .since(visit.url.time("since")?)
        .until(visit.url.time("until")?))
}

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&[AUDIT_FILTERS, &["cursor"]].concat())?;
    let filter = audit_filter(&visit)?;
    let entries = visit.admin.audit(&filter, visit.paging()?).await?;
    Ok(Page::new("Audit", move || {
        // They send the filters' form, so that an export follows what is typed there.
        let export = |format: Format, label: &'static str| {
            view! {
                <button class="button" form="filters" formaction="/audit/export" name="format" value=format.as_str()>
                    {label}
                </button>
            }
        };
        let columns = vec![
            ("Time", "w-7"),
            ("Actor", "w-12"),
            ("Action", "w-10"),
            ("Tenant", "w-7"),
            ("Subject", "name"),
            ("Reason", ""),
            ("Channel", "w-6 wide"),
            ("Version", "w-5 end wide"),
        ];
        let content = if entries.items.is_empty() {
            view! {
                <Empty shape=Shape::SEARCH title="No match">
                    <p>"No action fits these filters."</p>
                    <a class="button" href="/audit">"Clear the filters"</a>
                </Empty>
            }
            .into_any()
        } else {
            let rows = entries.items.iter().map(row).collect_view();
            view! { <Table label="Audit trail" class="stacks" columns>{rows}</Table> <Pager next=entries.next /> }
                .into_any()
        };
        view! {
            // Enter presses a form's first button, which must not be an export.
            <button form="filters" hidden></button>
            <Heading title="Audit" note="An export has every matching row">
                {export(Format::Csv, "Export CSV")}
                {export(Format::JsonLines, "Export JSON Lines")}
            </Heading>
            <Filters filter />
            {content}
        }
    }))
}

#[component]
fn Filters(filter: AuditFilter) -> impl IntoView {
    let AuditFilter { tenant, actor, action, subject, since, until, .. } = filter;
    let mut options = vec![(String::new(), "Every action".to_owned())];
    options.extend(words::ACTIONS.iter().map(|&(name, words)| (name.to_owned(), words.to_owned())));
    if let Some(other) = action.clone().filter(|action| options.iter().all(|(name, _)| name != action)) {
        options.push((other.clone(), words::action(&other)));
    }
    let subject =
        subject.map(|id| view! { <Field label="Message"><input name="subject" value=id.to_string() /></Field> });
    view! {
        <form id="filters" class="filters labelled" action="/audit">
            <Field label="Tenant">
                <input name="tenant" value=tenant.map(|name| name.to_string()) placeholder="Any" />
            </Field>
            <Field label="Actor"><input name="actor" value=actor placeholder="Anyone" /></Field>
            <Field label="Action"><Select name="action" options chosen=action.unwrap_or_default() /></Field>
            {subject}
            <Field label="From (UTC)">
                <input name="since" type="datetime-local" value=since.map(datetime_value) />
            </Field>
            <Field label="Until (UTC)">
                <input name="until" type="datetime-local" value=until.map(datetime_value) />
            </Field>
            <button class="button">"Filter"</button>
        </form>
    }
}

fn row(entry: &AuditEntry) -> AnyView {
    let versions = entry.version_before.zip(entry.version_after);
    let versions = versions.map(|(before, after)| format!("{} → {}", before.0, after.0));
    view! {
        <tr data-row>
            <td class="muted"><Time at=entry.at /></td>
            {clipped("main", &entry.actor)}
            {clipped("below strong", words::action(&entry.action))}
            {clipped("below tenant", entry.tenant.as_ref().map_or("", |tenant| tenant.as_str()))}
            {subject(entry)}
            {clipped("below wraps", entry.reason.as_deref().unwrap_or_default())}
            {clipped("wide muted", words::channel(entry.channel))}
            <td class="end wide muted">{versions}</td>
        </tr>
    }
    .into_any()
}

fn subject(entry: &AuditEntry) -> AnyView {
    let context: Vec<&String> = entry.queue.iter().chain(&entry.detail).collect();
    let context = words::joined(&context);
    let link = match (entry.subject, &entry.tenant, entry.run) {
        (Some(id), Some(tenant), _) => {
            (Url::message(tenant, id), entry.message_id.clone().unwrap_or(id.to_string()), "mono")
        }
        (Some(id), ..) if entry.action.ends_with("_incident") => {
            (Url::new(format!("/incidents/{id}")), "Incident".to_owned(), "")
        }
        (_, _, Some(run)) => (Url::run(run), "Run".to_owned(), ""),
        _ => return clipped("below muted", context),
    };
    let (url, name, class) = link;
    view! {
        <td class="below" title=format!("{name} {context}")>
            <a class=class data-open href=url>{name.clone()}</a>
            <span class="muted">{format!(" {context}")}</span>
        </td>
    }
    .into_any()
}
