use leptos::prelude::*;

use super::{Icon, Shape, Tone, words};
use crate::request::Url;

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
