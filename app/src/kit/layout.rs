use leptos::prelude::*;
use postroom::admin::Role;

use super::{Icon, Shape, Tone, words};
use crate::islands::CopyButton;
use crate::request::{Url, Visit};

/// A page's title, with its controls on the right.
#[component]
pub fn Heading(
    #[prop(into)] title: String,
    #[prop(optional, into)] note: Option<String>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="heading">
            <h1>{title}</h1>
            {note.map(|note| view! { <p class="muted">{note}</p> })}
            <div class="controls">{children.map(|children| children())}</div>
        </div>
    }
}

/// A titled part of a page. With `live`, it follows the server under that name.
#[component]
pub fn Panel(
    #[prop(into)] title: String,
    #[prop(optional)] live: Option<&'static str>,
    #[prop(optional)] aside: Option<AnyView>,
    children: Children,
) -> impl IntoView {
    view! {
        <section class="panel" data-live=live>
            <div class="panel-head">
                <h2>{title}</h2>
                <div class="controls">{aside}</div>
            </div>
            {children()}
        </section>
    }
}

/// A sentence that must be read, and what can be done about it.
#[component]
pub fn Callout(#[prop(optional)] tone: Tone, shape: Shape, children: Children) -> impl IntoView {
    view! {
        <div class=format!("callout {}", tone.class())>
            <Icon shape />
            {children()}
        </div>
    }
}

/// What stands in for content, and why.
#[component]
pub fn Empty(shape: Shape, #[prop(into)] title: String, children: Children) -> impl IntoView {
    view! {
        <div class="empty">
            <Icon shape />
            <h2>{title}</h2>
            {children()}
        </div>
    }
}

/// Shown until there is a message: how to send one.
#[component]
pub fn FirstMessage(#[prop(optional)] outbox: bool) -> impl IntoView {
    let visit = Visit::current();
    let own = visit.tenant.as_ref().or(visit.named_tenants(Role::Viewer).first().copied());
    let tenant = own.map_or("acme".into(), |name| name.as_str().replace('\'', "''"));
    let (how, statement) = if outbox {
        (
            "Emit an event inside one of your own transactions. It exists only if that commits.",
            format!(
                "select postroom.emit(\n  tenant         => '{tenant}',\n  aggregate_type => 'order',\n  \
                 aggregate_id   => '1001',\n  event_type     => 'order.paid',\n  \
                 payload        => '{{\"total\": 42}}');"
            ),
        )
    } else {
        (
            "Send a first message from psql. Webhooks, brokers and the HTTP API arrive the same way.",
            format!(
                "select postroom.accept(\n  tenant     => '{tenant}',\n  source     => 'shop',\n  \
                 consumer   => 'billing',\n  message_id => 'order-1001',\n  \
                 event_type => 'order.placed',\n  payload    => '{{\"total\": 42}}');"
            ),
        )
    };
    view! {
        <Empty shape=Shape::MARK title="Nothing here yet">
            <p>{how}</p>
            <div class="snippet">
                <pre id="first-message" tabindex="0">{statement}</pre>
                <CopyButton of="first-message".into() what="SQL".into() />
            </div>
        </Empty>
    }
}

pub struct Tab {
    pub label: &'static str,
    pub url: Url,
    pub current: bool,
    pub count: Option<i64>,
    /// The count's colour, unless it is zero.
    pub tone: Tone,
}

#[component]
pub fn Tabs(label: &'static str, tabs: Vec<Tab>) -> impl IntoView {
    let link = |tab: Tab| {
        let count = tab.count.map(|count| {
            let tone = if count == 0 { Tone::Plain } else { tab.tone };
            view! { " " <span class=format!("count {}", tone.class())>{words::number(count)}</span> }
        });
        view! {
            <a href=tab.url aria-current=tab.current.then_some("true")>
                {tab.label}
                {count}
            </a>
        }
    };
    view! { <nav class="tabs" aria-label=label>{tabs.into_iter().map(link).collect_view()}</nav> }
}

/// One entry of a `<dl class="facts">`, left out where there is no value.
pub fn fact(name: &'static str, value: Option<impl IntoView + 'static>) -> AnyView {
    value.map(|value| view! { <div><dt>{name}</dt><dd>{value}</dd></div> }).into_any()
}
