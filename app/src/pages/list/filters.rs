use leptos::prelude::*;
use postroom::Kind;
use postroom::admin::Filter;

use crate::kit::{Icon, Select, Shape, words};
use crate::request::Visit;

#[component]
pub fn FilterForm(filter: Filter, queues: Vec<String>) -> impl IntoView {
    let url = Visit::current().url.clone();
    let kept = ["tenant", "state", "cause"]
        .map(|name| url.text(name).map(|value| view! { <input type="hidden" name=name value=value.to_owned() /> }));
    let noun = words::queue(filter.kind);
    let mut options = vec![(String::new(), format!("Every {}", noun.to_lowercase()))];
    // A queue with no messages is not among the counts, but must show if it is the filter.
    let unlisted = filter.queue.clone().filter(|name| !queues.contains(name));
    options.extend(queues.into_iter().chain(unlisted).map(|name| (name.clone(), name)));
    let by_id = (filter.kind == Kind::Receipt).then(|| {
        view! { <input name="message_id" value=filter.message_id aria-label="Sender's id" placeholder="Sender's id" /> }
    });
    view! {
        <form class="filters" action=url.path().to_owned()>
            {kept.collect_view()}
            <Select name="queue" label=noun options chosen=filter.queue.unwrap_or_default() />
            {by_id}
            <input name="ordering_key" value=filter.ordering_key aria-label="Ordering key" placeholder="Ordering key" />
            <button class="button">"Filter"</button>
        </form>
    }
}

/// The filter that has no field, since it is reached from Failures.
#[component]
pub fn FilterChips(filter: Filter) -> impl IntoView {
    let wider = Visit::current().url.without("cause").without("cursor");
    filter.cause.map(|cause| {
        view! {
            <p class="chip">
                <span class="muted">"Cause"</span>
                <span class="lead">{cause}</span>
                <a href=wider aria-label="Show every cause"><Icon shape=Shape::CROSS /></a>
            </p>
        }
    })
}
