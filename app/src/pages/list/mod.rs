//! The inbox and the outbox: messages by state, newest first.

mod bulk;
mod filters;

use leptos::prelude::*;
use postroom::admin::{self, FailureGroup, Filter, QueueCounts, Role, RunAction, Summary};
use postroom::{Id, Kind, Queue, State, Tenant};

use crate::frame::{Page, dead_in};
use crate::kit::{
    Empty, FirstMessage, Heading, Icon, MessageTable, Opener, Pager, PauseDialog, Shape, Tab, Tabs, Tone, words,
};
use crate::request::{Problem, Url, Visit};
use bulk::{BulkActions, Selection};
use filters::{FilterChips, FilterForm};

/// The engine stops counting new rows here.
const MOST_NEW: i64 = 200;

/// Stands for the newest row of a list that has none.
const NO_ROW: &str = "00000000-0000-0000-0000-000000000000";

pub async fn page(visit: Visit, kind: Kind) -> Result<Page, Problem> {
    let url = &visit.url;
    url.allow_only(&["state", "queue", "message_id", "ordering_key", "cause", "cursor", "newest"])?;
    let filter = Filter::new(kind)
        .state(url.get("state")?)
        .queue(url.get("queue")?)
        .message_id(url.get("message_id")?)
        .ordering_key(url.get("ordering_key")?)
        .cause(url.get("cause")?);
    let queues = visit.counts().await?;
    let dead = dead_in(&queues);
    let listing = Listing::load(&visit, &filter, queues).await?;

    let newest = listing.rows.items.first().map_or(NO_ROW.to_owned(), |row| row.id.to_string());
    let on_first_page = url.text("cursor").is_none();
    let poll = if on_first_page && !visit.polling { url.with("newest", newest) } else { url.clone() };
    let page = Page::new(words::list(kind), move || listing.view(&visit, &filter));
    Ok(page.live(3).polled_at(poll).with_dead(dead))
}

struct Listing {
    queues: Vec<QueueCounts>,
    rows: admin::Page<Summary>,
    newer: i64,
    /// What the operator can do to all that match.
    bulk_actions: Vec<RunAction>,
    /// How many messages a bulk action would reach, where that is known.
    matching: Option<i64>,
    /// The queues that a replay may go to, besides each message's own.
    targets: Vec<String>,
}

impl Listing {
    /// A poll brings counts only. Rows stay as they are until the operator asks for new ones.
    async fn load(visit: &Visit, filter: &Filter, mut queues: Vec<QueueCounts>) -> Result<Self, Problem> {
        let tenant = visit.tenant.as_ref().map(|_| visit.tenant_admin()).transpose()?;
        queues.retain(|counts| counts.queue.kind() == filter.kind);
        let newer = match (visit.url.get::<Id>("newest")?, &tenant) {
            (None, _) => 0,
            (Some(newest), Some(tenant)) => tenant.count_newer(filter, newest).await?,
            (Some(newest), None) => visit.admin.count_newer(filter, newest).await?,
        };
        let rows = match &tenant {
            _ if visit.polling => admin::Page { items: Vec::new(), next: None },
            Some(tenant) => tenant.list(filter, visit.paging()?).await?,
            None => visit.admin.list(filter, visit.paging()?).await?,
        };
        let bulk_actions = match filter.state {
            Some(state) if bulk::is_offered(visit, filter) => visit.admin.bulk_actions(state).await?,
            _ => Vec::new(),
        };
        let matching = match (filter.state, &filter.cause) {
            _ if bulk_actions.is_empty() => None,
            (Some(state), None) => Some(count(&queues, filter, state)),
            (Some(State::Dead), Some(cause)) if filter.queue.is_none() => {
                let groups = visit.admin.failures(visit.tenant.as_ref()).await?;
                let group = groups.iter().find(|group| group.kind == filter.kind && group.cause == *cause);
                // Missing from a list that was cut short, the cause may still have messages.
                group.map(|group| group.count).or((groups.len() < FailureGroup::LIMIT).then_some(0))
            }
            _ => None,
        };
        let mut targets = Vec::new();
        if bulk_actions.contains(&RunAction::Replay) && matching != Some(0) && visit.may(Role::Operator, None) {
            // Queues are registered for all tenants alike, so any tenant's handle lists them.
            let registered = visit.admin.for_tenant(&Tenant::global())?.queues().await?;
            let of_kind = registered.iter().filter(|queue| queue.kind() == filter.kind);
            targets.extend(of_kind.map(|queue| queue.name().to_owned()));
        }
        Ok(Self { queues, rows, newer, bulk_actions, matching, targets })
    }

    fn view(self, visit: &Visit, filter: &Filter) -> AnyView {
        let here = visit.url.without("newest").without("cursor");
        let names: Vec<String> = self.queues.iter().map(|counts| counts.queue.name().to_owned()).collect();
        let form = view! { <FilterForm filter=filter.clone() queues=names /> };
        let pause = pause(visit, filter);
        let selection = Selection::of(visit, filter, &self.rows.items);
        let content = if !self.rows.items.is_empty() {
            view! {
                <MessageTable
                    rows=self.rows.items
                    kind=Some(filter.kind)
                    show_tenant=visit.tenant.is_none()
                    one_state=filter.state.is_some()
                    selectable=selection.is_some()
                    requeue=true
                />
                <Pager next=self.rows.next />
            }
            .into_any()
        } else if self.queues.is_empty() {
            view! { <FirstMessage outbox=filter.kind == Kind::Event /> }.into_any()
        } else {
            no_match(visit.link(visit.url.path()))
        };
        view! {
            <Heading title=words::list(filter.kind)>{form} {pause}</Heading>
            <div class="tab-row" data-live="counts">
                <Tabs label="State" tabs=tabs(&self.queues, filter, &here) />
                <div class="controls">
                    <div>{new_rows(self.newer, &here)}</div>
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

fn count(queues: &[QueueCounts], filter: &Filter, state: State) -> i64 {
    let chosen = |counts: &&QueueCounts| filter.queue.as_ref().is_none_or(|name| name == counts.queue.name());
    queues.iter().filter(chosen).map(|counts| counts.counts.of(state)).sum()
}

fn tabs(queues: &[QueueCounts], filter: &Filter, here: &Url) -> Vec<Tab> {
    let tab = |state: Option<State>| Tab {
        label: state.map_or("All", words::state),
        url: here.without("cause").maybe("state", state),
        current: state == filter.state,
        count: state.map(|state| count(queues, filter, state)),
        tone: state.map_or(Tone::Plain, Tone::of),
    };
    [None].into_iter().chain(State::ALL.iter().copied().map(Some)).map(tab).collect()
}

fn new_rows(count: i64, here: &Url) -> Option<AnyView> {
    let label = format!("{count}{} new", if count >= MOST_NEW { "+" } else { "" });
    (count > 0).then(|| {
        view! { <a class="button small fresh" href=here.clone()><Icon shape=Shape::UP />{label}</a> }.into_any()
    })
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
