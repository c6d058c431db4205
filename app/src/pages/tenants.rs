//! Home: is anything wrong, and with whom?

use leptos::prelude::*;
use postroom::State;
use postroom::admin::{TenantQuery, TenantRow, Tenants};

use crate::frame::Page;
use crate::kit::{
    Callout, Clock, Empty, FirstMessage, Heading, Shape, Sparkline, Standing, Table, Time, Tone, figure, words,
};
use crate::request::{Problem, Url, Visit};

const PAGE_SIZE: u32 = 50;

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&["q", "offset"])?;
    let contains: Option<String> = visit.url.get("q")?;
    let offset = visit.url.get("offset")?.unwrap_or(0);
    let query = TenantQuery::default().contains(contains.clone()).limit(PAGE_SIZE).offset(offset);
    let tenants = visit.admin.tenants(&query).await?;
    let dead = tenants.counts.dead;

    let view = move || {
        let filtered = contains.is_some();
        view! {
            <div data-live="headline">{(!filtered && tenants.total > 0).then(|| headline(&tenants))}</div>
            <Heading title="Tenants" note="Longest wait first">
                <form action="/">
                    <input name="q" value=contains aria-label="Filter tenants by name" placeholder="Filter by name" />
                </form>
            </Heading>
            <div data-live="tenants">
                {match tenants.total {
                    0 if filtered => no_match(),
                    0 => view! { <FirstMessage /> }.into_any(),
                    _ => table(&tenants, &visit.url, offset),
                }}
            </div>
        }
    };
    Ok(Page::new("Tenants", view).live(4).with_dead(dead))
}

fn headline(tenants: &Tenants) -> AnyView {
    let counts = &tenants.counts;
    let totals = [State::Pending, State::Retryable, State::Completed].map(|state| {
        view! { <div><dt>{words::state(state)}</dt><dd>{words::number(counts.of(state))}</dd></div> }
    });
    let (tone, shape, line) = if counts.dead == 0 {
        (Tone::Plain, Shape::CHECK, view! { <p class="headline"><strong>"Nothing is dead"</strong></p> }.into_any())
    } else {
        let dead = format!("{} DEAD", words::number(counts.dead));
        let place = format!(" in {}", words::counted(tenants.dead_tenants, "tenant"));
        let since = tenants.dead_since.map(|at| view! { ", since " <Time at /> });
        let line = view! {
            <p class="headline"><strong>{dead}</strong>{place}{since}</p>
            <a class="button" href="/failures">"Review failures"</a>
        };
        (Tone::Dead, Shape::ALERT, line.into_any())
    };
    view! {
        <div class="overview">
            <Callout tone shape>{line}</Callout>
            <dl class="panel">{totals.collect_view()}</dl>
        </div>
    }
    .into_any()
}

fn no_match() -> AnyView {
    view! {
        <Empty shape=Shape::SEARCH title="No match">
            <p>"No tenant that you may see has that in its name."</p>
            <a class="button" href="/">"Show all tenants"</a>
        </Empty>
    }
    .into_any()
}

fn table(tenants: &Tenants, here: &Url, offset: u32) -> AnyView {
    let columns = vec![
        ("Tenant", ""),
        ("Status", "w-7 wide"),
        ("Oldest due", "w-6 end"),
        ("Backlog", "w-6 end"),
        ("Retrying", "w-6 end wide"),
        ("Dead", "w-6 end"),
        ("In/min", "w-6 end wide"),
        ("Out/min", "w-6 end wide"),
        ("Last 30 minutes", "w-14 trend wide"),
    ];
    let rows = tenants.items.iter().map(row).collect_view();
    let last = i64::from(offset) + tenants.items.len() as i64;
    let earlier = (offset > 0).then(|| here.with("offset", offset.saturating_sub(PAGE_SIZE)));
    let later = (last < tenants.total).then(|| here.with("offset", last));
    let pager = (earlier.is_some() || later.is_some()).then(|| {
        let place = match tenants.items.len() {
            0 => format!("There are only {}", words::counted(tenants.total, "tenant")),
            _ => format!("{} to {last} of {}", i64::from(offset) + 1, words::number(tenants.total)),
        };
        view! {
            <nav class="pager" aria-label="Paging">
                <span class="muted">{place}</span>
                {earlier.map(|url| view! { <a class="button" href=url>"Previous"</a> })}
                {later.map(|url| view! { <a class="button" href=url rel="next">"Next"</a> })}
            </nav>
        }
    });
    view! { <Table label="Tenants" columns>{rows}</Table> {pager} }.into_any()
}

fn row(row: &TenantRow) -> AnyView {
    let clock = Clock::current();
    let late = row.oldest_due.is_some_and(|due| clock.is_late(due));
    let status = view! { <Standing paused=row.paused late dead=row.counts.dead /> };
    let waited = row.oldest_due.map_or("–".into(), |due| words::span(clock.now - due));
    // The counts are of inbox and outbox together, so they open the pages that show both.
    let own_page = Url::tenant(&row.tenant);
    view! {
        <tr data-row data-key=row.tenant.to_string()>
            <td title=row.tenant.to_string()>
                <a class="strong" data-open href=own_page.clone()>{row.tenant.to_string()}</a>
            </td>
            <td class="wide">{status}</td>
            <td class=if late { "end figure tone-warning" } else { "end muted" }>{waited}</td>
            <td class="end">{figure(row.counts.backlog(), Tone::Plain, own_page.clone())}</td>
            <td class="end wide">{figure(row.counts.retryable, Tone::of(State::Retryable), own_page.clone())}</td>
            <td class="end">{figure(row.counts.dead, Tone::Dead, own_page.at("/failures"))}</td>
            <td class="end wide">{last_whole_minute(&row.accepted)}</td>
            <td class="end wide">{last_whole_minute(&row.completed)}</td>
            <td class="trend wide"><Sparkline accepted=row.accepted.clone() completed=row.completed.clone() /></td>
        </tr>
    }
    .into_any()
}

fn last_whole_minute(minutes: &[i64]) -> String {
    words::number(minutes.iter().rev().nth(1).copied().unwrap_or(0))
}
