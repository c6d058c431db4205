//! Customers' endpoints. The portal shows the same views.

pub mod attempts;
mod controls;
pub mod list;
pub mod one;

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::admin::{
    Delivery, Endpoint, EndpointCounts, EndpointState, LoggedAttempt, Paging, Role, Summary, TenantAdmin,
};
use postroom::{Id, Kind};

use crate::actions::endpoints::OpenPortal;
use crate::frame::Page;
use crate::kit::{
    Empty, Form, Heading, Pager, Panel, Shape, StateBadge, Tab, Table, Tabs, Tone, clipped, fields, words,
};
use crate::request::{Place, Problem, Url, Visit};
use attempts::Attempts;
pub use controls::AddEndpointButton;
use list::EndpointTable;

/// How many of a tenant's endpoints its own page lists.
const ON_TENANT_PAGE: u32 = 8;

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&["state", "cursor"])?;
    let state: Option<EndpointState> = visit.url.get("state")?;
    let counts = visit.admin.endpoint_counts(visit.tenant.as_ref()).await?;
    let destinations = visit.admin.endpoint_destinations().await?;
    let rows = match &visit.tenant {
        Some(_) => visit.tenant_admin()?.endpoints().list(state, visit.paging()?).await?,
        None => visit.admin.endpoints(state, visit.paging()?).await?,
    };
    let view = move || {
        let here = visit.url.without("cursor");
        let tab = |label, of: Option<EndpointState>, count, tone| Tab {
            label,
            url: here.maybe("state", of),
            current: of == state,
            count: Some(count),
            tone,
        };
        let tabs = vec![
            tab("All", None, counts.all, Tone::Plain),
            tab("Failing", Some(EndpointState::Failing), counts.failing, Tone::Warning),
            tab("Disabled", Some(EndpointState::Disabled), counts.disabled, Tone::Warning),
        ];
        let content = if !rows.items.is_empty() {
            let show_tenant = visit.tenant.is_none();
            view! { <EndpointTable rows=rows.items show_tenant /> <Pager next=rows.next /> }.into_any()
        } else {
            let (title, advice) = match (destinations.is_empty(), counts.all) {
                (true, _) => (
                    "No destination has endpoints",
                    "Add a [[destination]] with kind = \"endpoints\" to the server's configuration.",
                ),
                (_, 0) if visit.tenant.is_none() => {
                    ("No endpoints yet", "Choose a tenant to add one, or post it to the API.")
                }
                (_, 0) => {
                    ("No endpoints yet", "An admin of the tenant can add one here, through the API or in the portal.")
                }
                _ => ("No match", "There are endpoints, but none is on this page."),
            };
            view! { <Empty shape=Shape::OUTBOX title><p>{advice}</p></Empty> }.into_any()
        };
        let tenant =
            visit.tenant.clone().filter(|tenant| visit.may(Role::Admin, Some(tenant)) && !destinations.is_empty());
        let back = visit.link("/outbox");
        view! {
            <a class="back" data-close href=back>"Outbox"</a>
            <Heading title="Endpoints" note="Each gets its own tenant's events">
                {tenant.map(|tenant| view! {
                    <Form to=OpenPortal::PATH hidden=fields([("tenant", &tenant)])>
                        <button class="button">"Open the portal"</button>
                    </Form>
                    <AddEndpointButton tenant destinations />
                })}
            </Heading>
            <div class="tab-row" data-live="counts"><Tabs label="State" tabs /></div>
            <div data-live="endpoints">{content}</div>
        }
    };
    Ok(Page::new("Endpoints", view).under("/outbox").live(5))
}

pub async fn one_page(visit: Visit) -> Result<Page, Problem> {
    let endpoints = visit.tenant_admin()?.endpoints();
    let place = Place::console(endpoints.tenant());
    let shown = one::Shown::load(&endpoints, visit.path_id()?, &visit.url).await?;
    let shown = shown.with_limit(visit.tenant_admin()?.limits().await?);
    Ok(Page::new(shown.title(), move || shown.view(&place)).under("/outbox").live(3))
}

/// The way to the endpoints from the outbox, where a destination has some.
pub async fn link(visit: &Visit, kind: Kind) -> Result<Option<Url>, Problem> {
    let wanted = kind == Kind::Event && !visit.polling && !visit.admin.endpoint_destinations().await?.is_empty();
    Ok(wanted.then(|| visit.link("/endpoints")))
}

/// A tenant's newest endpoints, for its own page.
pub struct OfTenant {
    rows: Vec<Endpoint>,
    counts: EndpointCounts,
    all: Url,
}

impl OfTenant {
    /// `None` unless a destination has endpoints.
    pub async fn load(visit: &Visit) -> Result<Option<Self>, Problem> {
        let endpoints = visit.tenant_admin()?.endpoints();
        if endpoints.destinations().await?.is_empty() {
            return Ok(None);
        }
        let rows = endpoints.list(None, Paging { limit: ON_TENANT_PAGE, cursor: None }).await?.items;
        let counts = visit.admin.endpoint_counts(Some(endpoints.tenant())).await?;
        Ok(Some(Self { rows, counts, all: visit.link("/endpoints") }))
    }

    pub fn view(self) -> AnyView {
        let Self { rows, counts, all } = self;
        let summary = (counts.all > i64::from(ON_TENANT_PAGE)).then(|| {
            let text = format!(
                "{} in all, {} failing, {} disabled",
                words::number(counts.all),
                counts.failing,
                counts.disabled
            );
            view! { <span class="muted">{text}</span> }
        });
        let aside = view! { {summary} <a class="button small" href=all>"Manage"</a> }.into_any();
        let content = if rows.is_empty() {
            view! { <p class="remark">"This tenant has no endpoints."</p> }.into_any()
        } else {
            view! { <EndpointTable rows /> }.into_any()
        };
        view! { <Panel title="Endpoints" aside>{content}</Panel> }.into_any()
    }
}

/// What an event's page shows of its sending: the requests, and the endpoints that it goes to.
#[derive(Default)]
pub struct Sending {
    attempts: Vec<LoggedAttempt>,
    deliveries: Vec<Delivery>,
    /// Whether it was completed because no endpoint subscribed to it.
    unwanted: bool,
}

impl Sending {
    pub async fn load(tenant: &TenantAdmin, message: &Summary) -> Result<Self, Problem> {
        if message.queue.kind() == Kind::Receipt {
            return Ok(Self::default());
        }
        let deliveries = if message.endpoint.is_some() { tenant.deliveries(message.id).await? } else { Vec::new() };
        let unwanted =
            message.state == postroom::State::Completed && message.attempts == 0 && message.queue.name() != "cdc";
        Ok(Self { attempts: tenant.attempts(message.id).await?, deliveries, unwanted })
    }

    /// The attempts, and the endpoints.
    pub fn view(self, place: &Place, id: Id) -> (AnyView, AnyView) {
        let Self { attempts, deliveries, unwanted } = self;
        let attempts = (!attempts.is_empty()).then(|| view! { <Attempts attempts /> });
        let row = |delivery: &Delivery| {
            let state = delivery.state;
            let other = (delivery.id != id).then(|| place.delivery(delivery.id));
            let (endpoint, origin) = (place.endpoint(delivery.endpoint), delivery.origin.clone());
            view! {
                <tr>
                    <td title=origin.clone()><a href=endpoint>{origin.clone()}</a></td>
                    <td><StateBadge state /></td>
                    {other.map_or_else(
                        || clipped("muted", "This one"),
                        |url| view! { <td><a href=url>"Open"</a></td> }.into_any(),
                    )}
                </tr>
            }
            .into_any()
        };
        let rows: Vec<_> = deliveries.iter().take(Paging::MAX_LIMIT as usize).map(row).collect();
        let endpoints = if unwanted {
            let remark = "No endpoint subscribed to this event, so nothing was sent.";
            view! { <Panel title="Endpoints"><p class="remark">{remark}</p></Panel> }.into_any()
        } else if rows.is_empty() {
            ().into_any()
        } else {
            let columns = vec![("Endpoint", ""), ("State", "w-7"), ("Delivery", "w-6")];
            view! { <Panel title="Endpoints"><Table label="Deliveries of this event" columns>{rows}</Table></Panel> }
                .into_any()
        };
        (attempts.into_any(), endpoints)
    }
}
