use leptos::prelude::*;
use postroom::admin::{Check, Topic};

use crate::kit::{Badge, Callout, Panel, Shape, Tone, words};

pub fn verdict(checks: &[Check]) -> AnyView {
    let failing: Vec<&Check> = checks.iter().filter(|check| !check.passed).collect();
    let (tone, shape, headline) = match failing.len() {
        0 => (Tone::Plain, Shape::CHECK, format!("All {} checks pass.", checks.len())),
        count => (Tone::Warning, Shape::ALERT, format!("{count} of {} checks failing.", checks.len())),
    };
    let isolation = match failing.iter().find(|check| check.topic == Topic::Isolation) {
        Some(_) => " Tenants may not be isolated from each other.",
        None => " Isolation holds: the console's role cannot bypass row-level security.",
    };
    view! { <Callout tone shape><p><strong>{headline}</strong>{isolation}</p></Callout> }.into_any()
}

#[component]
pub fn Checks(checks: Vec<Check>) -> impl IntoView {
    let mut topics = [
        (Topic::Isolation, "Tenant isolation"),
        (Topic::Durability, "Durability"),
        (Topic::Service, "Service"),
        (Topic::Storage, "Storage"),
        (Topic::Schema, "Schema"),
    ];
    let fails = |topic: Topic| checks.iter().any(|check| check.topic == topic && !check.passed);
    topics.sort_by_key(|(topic, _)| !fails(*topic));
    let panel = |(topic, title): (Topic, &'static str)| {
        let items: Vec<_> = checks.iter().filter(|check| check.topic == topic).map(item).collect();
        (!items.is_empty()).then(|| view! { <Panel title><ul class="checks">{items}</ul></Panel> })
    };
    topics.map(panel).collect_view()
}

fn item(check: &Check) -> AnyView {
    let (text, tone, shape) = match check.passed {
        true => ("Passes", Tone::Plain, Shape::CHECK),
        false => ("Failing", Tone::Warning, Shape::ALERT),
    };
    let fix = check.fix.clone().filter(|_| !check.passed);
    view! {
        <li>
            <div>
                <p class="strong">{words::capitalized(&check.name)}</p>
                <p class="muted">{check.finding.clone()}</p>
                {fix.map(|fix| view! { <p><strong>"To fix: "</strong>{fix}</p> })}
            </div>
            <Badge text tone shape />
        </li>
    }
    .into_any()
}
