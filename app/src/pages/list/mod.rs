//! The inbox and the outbox: messages by state, newest first.

mod bulk;
mod filters;

use leptos::prelude::*;
use postroom::admin::{self, FailureGroup, Filter, Paging, QueueCounts, Role, RunAction, Summary};
use postroom::{Id, Kind, Queue, State, Tenant};

use crate::frame::{Attention, Page};
use crate::kit::{
    Announcement, Empty, FirstMessage, Heading, Icon, MessageTable, Opener, Pager, PauseDialog, Shape, Shown, Tab,
    Tabs, Tone, past_the_end, words,
};
use crate::request::{Notice, Problem, Url, Visit};
use bulk::{BulkActions, Selection};
use filters::FilterChips;

/// The engine stops counting new rows here.
const MOST_NEW: i64 = 200;

/// Stands for the newest row of a list that has none.
const NO_ROW: &str = "00000000-0000-0000-0000-000000000000";

pub async fn page(visit: Visit, kind: Kind) -> Result<Page, Problem> {
    let filter = filters::of(&visit.url, kind)?;
    match listed(visit.clone(), filter.clone()).await {
        Err(problem) if problem.field() == Some("since") && !visit.polling => Ok(refused(visit, filter, &problem)),
        page => page,
    }
}

async fn listed(visit: Visit, mut filter: Filter) -> Result<Page, Problem> {
    // An id can have blanks around it, so they go only if nothing matches with them.
    let trimmed = filters::trimmed(filter.clone());
    if trimmed != filter && list(&visit, &filter, Paging { limit: 1, cursor: None }).await?.items.is_empty() {
        filter = trimmed;
    }
    let queues = visit.counts().await?;
    let attention = Attention::of(&queues);
    let listing = Listing::load(&visit, &filter, queues).await?;

    let mut poll = visit.url.clone();
    if !visit.polling {
        let newest = listing.rows.items.first().map_or(NO_ROW.to_owned(), |row| row.id.to_string());
        poll = poll.maybe("newest", visit.url.text("cursor").is_none().then_some(newest));
        poll = poll.with("shown", &listing.shown);
    }
    let page = Page::new(words::list(filter.kind), move || listing.view(&visit, &filter));
    Ok(page.live(3).polled_at(poll).with_attention(attention))
}

/// The filters as they were typed, and what is wrong with them.
fn refused(visit: Visit, filter: Filter, problem: &Problem) -> Page {
    let (title, notice) = (words::list(filter.kind), Notice::failed(problem, None));
    Page::new(title, move || {
        let form = filters::form(&visit.url, &filter, Vec::new(), &[]);
        view! { <Heading title /> {form} <Announcement notice /> }
    })
}

async fn list(visit: &Visit, filter: &Filter, paging: Paging) -> Result<admin::Page<Summary>, Problem> {
    Ok(match visit.tenant {
        Some(_) => visit.tenant_admin()?.list(filter, paging).await?,
        None => visit.admin.list(filter, paging).await?,
    })
}

struct Listing {
    queues: Vec<QueueCounts>,
    rows: admin::Page<Summary>,
    shown: Shown,
    newer: i64,
    /// Whether the rows on screen have moved, or others have come between them.
    changed: bool,
    /// What the operator can do to all that match.
    bulk_actions: Vec<RunAction>,
    /// How many messages a bulk action would reach, where that is known.
    matching: Option<i64>,
    /// The queues that a replay may go to, besides each message's own.
    targets: Vec<String>,
    endpoints: Option<Url>,
}

impl Listing {
    /// A poll brings the rows that are on screen, as they are now. Other rows wait until the operator asks for them.
    async fn load(visit: &Visit, filter: &Filter, mut queues: Vec<QueueCounts>) -> Result<Self, Problem> {
        let tenant = visit.tenant.as_ref().map(|_| visit.tenant_admin()).transpose()?;
        queues.retain(|counts| counts.queue.kind() == filter.kind);
        let newer = match (visit.url.get::<Id>("newest")?, &tenant) {
            (None, _) => 0,
            (Some(newest), Some(tenant)) => tenant.count_newer(filter, newest).await?,
            (Some(newest), None) => visit.admin.count_newer(filter, newest).await?,
        };
        let (rows, shown, changed) = match visit.url.get::<Shown>("shown")?.filter(|_| visit.polling) {
            Some(shown) => {
                let items = match &tenant {
                    Some(tenant) => tenant.get_many(&shown.ids()).await?,
                    None => visit.admin.get_many(&shown.ids()).await?,
                };
                let changed =
                    newer == 0 && !(shown.is(&items) && shown.is(&list(visit, filter, visit.paging()?).await?.items));
                (admin::Page { items, next: None }, shown, changed)
            }
            None => {
                let rows = list(visit, filter, visit.paging()?).await?;
                let shown = Shown::of(visit, &rows.items, Selection::of(visit, filter, &rows.items).is_some(), true);
                (rows, shown, false)
            }
        };
        let bulk_actions = match filter.state.or(filter.failing.then_some(State::Dead)) {
            Some(state) if bulk::may_act(visit) => visit.admin.bulk_actions(state).await?,
            _ => Vec::new(),
        };
        let matching = if bulk_actions.is_empty() { None } else { reach(visit, filter, &queues).await? };
        let mut targets = Vec::new();
        if bulk_actions.contains(&RunAction::Replay) && matching != Some(0) && visit.may(Role::Operator, None) {
            // Queues are registered for all tenants alike, so any tenant's handle lists them.
            let registered = visit.admin.for_tenant(&Tenant::global())?.queues().await?;
            let of_kind = registered.iter().filter(|queue| queue.kind() == filter.kind);
            targets.extend(of_kind.map(|queue| queue.name().to_owned()));
        }
        let endpoints = super::endpoints::link(visit, filter.kind).await?;
        Ok(Self { queues, rows, shown, newer, changed, bulk_actions, matching, targets, endpoints })
    }

    fn view(self, visit: &Visit, filter: &Filter) -> AnyView {
        let here = visit.url.without("newest").without("shown").without("cursor");
        let news = match self.newer {
            0 => self.changed.then(|| {
                news("Rows have changed".into(), Shape::AGAIN, here.maybe("cursor", visit.url.text("cursor")))
            }),
            count => {
                Some(news(format!("{count}{} new", if count >= MOST_NEW { "+" } else { "" }), Shape::UP, here.clone()))
            }
        };
        let names: Vec<String> = self.queues.iter().map(|counts| counts.queue.name().to_owned()).collect();
        let form = filters::form(&visit.url, filter, names, &self.rows.items);
        let pause = pause(visit, filter);
        let endpoints = self.endpoints.map(|url| view! { <a class="button" href=url>"Endpoints"</a> });
        let selection = Selection::of(visit, filter, &self.rows.items);
        let content = if !self.rows.items.is_empty() {
            view! {
                <div data-live="rows">
                    <MessageTable
                        rows=self.rows.items
                        kind=Some(filter.kind)
                        show_tenant=visit.tenant.is_none()
                        state=filter.state
                        shown=self.shown
                    />
                </div>
                <Pager next=self.rows.next />
            }
            .into_any()
        } else if self.queues.is_empty() {
            view! { <FirstMessage outbox=filter.kind == Kind::Event /> }.into_any()
        } else {
            past_the_end().unwrap_or_else(|| no_match(visit.link(visit.url.path())))
        };
        view! {
            <Heading title=words::list(filter.kind)>{pause}{endpoints}</Heading>
            {form}
            <div class="tab-row" data-live="counts">
                <Tabs label="State" tabs=tabs(&self.queues, filter, &here) />
                <div class="controls">
                    <div>{news}</div>
                    <BulkActions
                        filter=filter.clone()
                        actions=self.bulk_actions
                        matching=self.matching
                        targets=self.targets
                    />
                </div>
            </div>
            <FilterChips filter=filter.clone() />
            {content}
            {selection.map(Selection::view)}
        }
        .into_any()
    }
}

/// Offered on the list of one queue: for the tenant in view, or else for all.
fn pause(visit: &Visit, filter: &Filter) -> Option<AnyView> {
    let queue = Queue::new(filter.kind, filter.queue.as_ref()?).ok()?;
    let tenant = visit.tenant.clone();
    let label = format!("Pause {}", words::pause_scope(tenant.as_ref(), Some(&queue)));
    visit.may(Role::Operator, tenant.as_ref()).then(|| {
        view! {
            <Opener dialog="pause" label />
            <PauseDialog id="pause" tenant queue=Some(queue) />
        }
        .into_any()
    })
}

/// How many messages match, where the counts can tell: for a state or for what is failing, in one queue or in all.
fn count(queues: &[QueueCounts], filter: &Filter) -> Option<i64> {
    let countable = Filter::new(filter.kind).queue(filter.queue.clone()).state(filter.state).failing(filter.failing);
    let chosen = queues.iter().filter(|row| filter.queue.as_ref().is_none_or(|name| name == row.queue.name()));
    match (filter.state, filter.failing) {
        _ if *filter != countable => None,
        (Some(state), false) => Some(chosen.map(|row| row.counts.of(state)).sum()),
        (None, true) => Some(chosen.map(|row| row.standing.failing).sum()),
        _ => None,
    }
}

/// How many messages a run over the filter would take, where that is known.
async fn reach(visit: &Visit, filter: &Filter, queues: &[QueueCounts]) -> Result<Option<i64>, Problem> {
    // The counts include the tenants in which the operator is only a viewer.
    let only_views = visit.may(Role::Viewer, None) != visit.may(Role::Operator, None)
        || visit.named_tenants(Role::Viewer) != visit.named_tenants(Role::Operator);
    if visit.tenant.is_none() && only_views {
        return Ok(None);
    }
    let by_cause = Filter::new(filter.kind).cause(filter.cause.clone());
    let only_dead = *filter == by_cause.clone().state(State::Dead);
    let Some(cause) = filter.cause.as_ref().filter(|_| only_dead || *filter == by_cause.failing(true)) else {
        return Ok(count(queues, filter));
    };
    let groups = visit.admin.failures(visit.tenant.as_ref()).await?;
    let group = groups.iter().find(|group| group.kind == filter.kind && group.cause == *cause);
    // Missing from a list that was cut short, the cause may still have messages.
    let unlisted = (groups.len() < FailureGroup::LIMIT).then_some(0);
    Ok(group.map(|group| if only_dead { group.count } else { group.failing }).or(unlisted))
}

fn tabs(queues: &[QueueCounts], filter: &Filter, here: &Url) -> Vec<Tab> {
    let tab = |label, state: Option<State>, failing: bool, tone| Tab {
        label,
        url: here.maybe("state", state).maybe("failing", failing.then_some(true)),
        current: (state, failing) == (filter.state, filter.failing),
        count: count(queues, &filter.clone().state(state).failing(failing)),
        tone,
    };
    let states = State::ALL.map(|state| tab(words::state(state), Some(state), false, Tone::of(state)));
    [tab("All", None, false, Tone::Plain), tab("Failing", None, true, Tone::Warning)]
        .into_iter()
        .chain(states)
        .collect()
}

fn news(label: String, shape: Shape, fresh: Url) -> AnyView {
    view! { <a class="button small fresh" href=fresh><Icon shape />{label}</a> }.into_any()
}

fn no_match(unfiltered: Url) -> AnyView {
    view! {
        <Empty shape=Shape::SEARCH title="No match">
            <p>"There are messages here, but none fits these filters."</p>
            <a class="button" href=unfiltered>"Clear the filters"</a>
        </Empty>
    }
    .into_any()
}
