use leptos::prelude::*;
use postroom::admin::{Check, Topic};

use crate::kit::{Badge, Callout, Panel, Shape, Tone, words};

pub fn verdict(checks: &[Check]) -> AnyView {
    let failing = checks.iter().filter(|check| !check.passed).count() as i64;
    let isolated = checks.iter().all(|check| check.passed || check.topic != Topic::Isolation);
    let (tone, shape, headline) = match failing {
        0 => (Tone::Plain, Shape::CHECK, format!("All {} checks pass.", checks.len())),
        _ => (Tone::Warning, Shape::ALERT, format!("{failing} of {} checks failing.", checks.len())),
    };
    let isolation = if isolated {
        " The console's role cannot bypass row-level security."
    } else {
        " Tenants may not be isolated from each other."
    };
    view! { <Callout tone shape><p><strong>{headline}</strong>{isolation}</p></Callout> }.into_any()
}

#[component]
pub fn Checks(checks: Vec<Check>) -> impl IntoView {
    let topics = [
        (Topic::Isolation, "Tenant isolation"),
        (Topic::Durability, "Durability"),
        (Topic::Service, "Service"),
        (Topic::Storage, "Storage"),
    ];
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
                <p class="muted">{words::sentence(&check.finding)}</p>
                {fix.map(|fix| view! { <p><strong>"To fix: "</strong>{fix}</p> })}
            </div>
            <Badge text tone shape />
        </li>
    }
    .into_any()
}
