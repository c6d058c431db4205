use leptos::prelude::*;
use postroom::admin::{Point, Series, Window};

use crate::kit::{Chart, Legend, Panel, Tab, Tabs, Tone, words};
use crate::request::Visit;

/// A chart for each consumer and destination.
#[component]
pub fn Traffic(history: Vec<Series>, window: Window) -> impl IntoView {
    let here = Visit::current().url.clone();
    let (current, period) = match window {
        Window::Hour => ("hour", "Per minute"),
        Window::Day => ("day", "Per 15 minutes"),
        Window::Week => ("week", "Per hour"),
    };
    let tabs = [("hour", "Last hour"), ("day", "Last day"), ("week", "Last week")].map(|(name, label)| Tab {
        label,
        url: here.with("window", name),
        current: name == current,
        count: None,
        tone: Tone::Plain,
    });
    let quiet = history.is_empty().then(|| view! { <p class="muted">"There was no traffic in this time."</p> });
    let chart = |series: Series| {
        let total = |value: fn(&Point) -> i64| words::number(series.points.iter().map(value).sum());
        let totals = format!(
            "{} accepted · {} completed · {} failed",
            total(|point| point.accepted),
            total(|point| point.completed),
            total(|point| point.failed)
        );
        let name = format!("{} {}", words::queue(series.queue.kind()), series.queue.name());
        let title = format!("{} · {}", series.queue.name(), words::list(series.queue.kind()).to_lowercase());
        view! {
            <Panel title aside=view! { <span class="muted">{totals}</span> }.into_any()>
                <Chart name points=series.points window />
            </Panel>
        }
    };
    view! {
        <div>
            <div class="tab-row">
                <Tabs label="Time shown" tabs=tabs.into() />
                <div class="controls"><span class="muted">{period}</span><Legend /></div>
            </div>
            <div class="charts">{quiet}{history.into_iter().map(chart).collect_view()}</div>
        </div>
    }
}
