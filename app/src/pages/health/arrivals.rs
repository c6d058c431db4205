//! What arrived and did not become a receipt.

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::admin::{Page, Role};
use postroom::ingress::{self, Refusals, Unrouted};

use crate::actions::unrouted::{AssignUnrouted, DiscardUnrouted, RouteUnrouted};
use crate::kit::{Field, FormDialog, Opener, Pager, Panel, Reason, Select, Table, Time, clipped, fields, typed, words};
use crate::request::Visit;

#[component]
pub fn RefusedArrivals(refusals: Vec<Refusals>) -> impl IntoView {
    let columns = vec![("Source", "w-6"), ("Why", ""), ("24 h", "w-4 end"), ("Last", "w-7 end wide")];
    let row = |refused: &Refusals| {
        view! {
            <tr>
                {clipped("strong", &refused.source)}
                {clipped("", refused.reason.replace('_', " "))}
                <td class="end" title=format!("{} in all", words::number(refused.count))>
                    {words::number(refused.recent)}
                </td>
                <td class="end wide muted"><Time at=refused.last_at /></td>
            </tr>
        }
    };
    let content = if refusals.is_empty() {
        view! { <p class="remark">"No source has refused a delivery."</p> }.into_any()
    } else {
        let rows = refusals.iter().map(row).collect_view();
        view! { <Table label="Refused arrivals" columns>{rows}</Table> }.into_any()
    };
    view! { <Panel title="Refused arrivals">{content}</Panel> }
}

#[component]
pub fn UnroutedDeliveries(unrouted: Page<Unrouted>) -> impl IntoView {
    let may_act = Visit::current().may(Role::Admin, None);
    let columns = vec![
        ("Sender's id", ""),
        ("Source", "w-7 wide"),
        ("Type", "w-10 wide"),
        ("Why", ""),
        ("Received", "w-7 end wide"),
        ("Actions", "w-16"),
    ];
    let row = |delivery: &Unrouted| {
        let name = delivery.message_id.as_deref().or(delivery.origin.as_deref()).unwrap_or("–");
        let value = delivery.tenant_value.as_ref().map(|value| format!("{value}: "));
        let why = value.unwrap_or_default() + delivery.detail.as_str();
        view! {
            <tr data-key=delivery.id.to_string()>
                {clipped("main mono", name)}
                {clipped("wide", &delivery.source)}
                {clipped("wide", delivery.event_type.as_deref().unwrap_or_default())}
                {clipped("below muted", why)}
                <td class="end wide muted"><Time at=delivery.received_at /></td>
                <td class="actions below"><div class="controls">{may_act.then(|| controls(delivery))}</div></td>
            </tr>
        }
    };
    let routable = |delivery: &Unrouted| delivery.reason == ingress::Reason::NoTenant && delivery.origin.is_none();
    let aside = (may_act && unrouted.items.iter().any(routable)).then(route_again).into_any();
    let content = if unrouted.items.is_empty() && Visit::current().url.text("cursor").is_some() {
        view! { <p class="remark">"There are no older ones."</p> <Pager next=None /> }.into_any()
    } else if unrouted.items.is_empty() {
        view! { <p class="remark">"Every authentic delivery has found its tenant."</p> }.into_any()
    } else {
        let rows = unrouted.items.iter().map(row).collect_view();
        view! { <Table label="Unrouted deliveries" class="stacks" columns>{rows}</Table> <Pager next=unrouted.next /> }
            .into_any()
    };
    view! { <Panel title="Unrouted deliveries" aside>{content}</Panel> }
}

fn route_again() -> AnyView {
    let after = Visit::current().url.text("routed_to").unwrap_or_default().to_owned();
    let label = if after.is_empty() { "Route again" } else { "Go on routing" };
    view! {
        <Opener dialog="route-again" label class="button small" />
        <FormDialog id="route-again" title="Route these again" to=RouteUnrouted::PATH hidden=fields([("after", &after)]) confirm="Route all">
            <p>"Each webhook whose source now finds a tenant for it goes into that tenant's inbox, oldest first. The others stay here."</p>
            <Reason />
        </FormDialog>
    }
    .into_any()
}

fn new_or_not() -> Vec<(String, String)> {
    vec![("false".into(), "Yes".into()), ("true".into(), "No, it is new".into())]
}

fn controls(delivery: &Unrouted) -> AnyView {
    let hidden = fields([("id", &delivery.id)]);
    let assign = delivery.assignable.then(|| {
        let id = format!("assign-{}", delivery.id);
        let effect = format!("It becomes a receipt of that tenant, for {}.", words::joined(&delivery.consumers));
        view! {
            <Opener dialog=id.clone() label="Assign" class="button small" />
            <FormDialog id title="Assign this delivery" to=AssignUnrouted::PATH hidden=hidden.clone() confirm="Assign">
                <p>{effect}</p>
                <Field label="Tenant"><input name="tenant" value=typed("tenant") required autofocus /></Field>
                <Field label="Has it had messages before?"><Select name="new_tenant" options=new_or_not() /></Field>
                <Reason />
            </FormDialog>
        }
    });
    let id = format!("discard-{}", delivery.id);
    view! {
        <a class="button small" href=format!("/unrouted/{}/payload", delivery.id) download>"Download"</a>
        {assign}
        <Opener dialog=id.clone() label="Discard" class="button small quiet apart" />
        <FormDialog id title="Discard this delivery" to=DiscardUnrouted::PATH hidden confirm="Discard">
            <p>"It leaves this list, and no consumer will see it."</p>
            <Reason />
        </FormDialog>
    }
    .into_any()
}
