//! Charts. The policy allows no `style` attribute, so all geometry is in SVG attributes. Shapes
//! stretch to the width in an inner `<svg>`; text stands outside it, placed in percent.

use std::fmt::Write;

use chrono::{DateTime, Utc};
use leptos::prelude::*;
use postroom::admin::{NewFailures, Point, RunTotals, Window};

use super::{Clock, words};

/// Accepted, completed and failed over time.
#[component]
pub fn Chart(#[prop(into)] name: String, points: Vec<Point>, window: Window) -> impl IntoView {
    let series = |value: fn(&Point) -> i64| points.iter().map(value).collect::<Vec<_>>();
    let (accepted, completed, failed) = (series(|p| p.accepted), series(|p| p.completed), series(|p| p.failed));
    let highest = [&accepted, &completed, &failed].into_iter().flatten().max();
    let top = round_up(highest.copied().unwrap_or(0));
    let total = |values: &[i64]| words::number(values.iter().sum());
    let label =
        format!("{name}: {} accepted, {} completed, {} failed", total(&accepted), total(&completed), total(&failed));
    let shapes = view! {
        <path class="accepted" d=bars(&accepted, top)></path>
        <path class="failed" d=bars(&failed, top)></path>
        <path class="completed" d=line(&completed, top)></path>
    };
    let figures = |point: &Point| {
        let [accepted, completed, failed] = [point.accepted, point.completed, point.failed].map(words::number);
        (point.at, format!("{accepted} accepted · {completed} completed · {failed} failed"))
    };
    frame(label, top, window, &points.iter().map(figures).collect::<Vec<_>>(), shapes.into_any())
}

/// When messages began to fail.
#[component]
pub fn FailureChart(trend: Vec<NewFailures>, window: Window) -> impl IntoView {
    let counts: Vec<_> = trend.iter().map(|step| step.count).collect();
    let top = round_up(counts.iter().copied().max().unwrap_or(0));
    let label = format!("{} began to fail in the last {window}", words::counted(counts.iter().sum(), "message"));
    let steps: Vec<_> =
        trend.iter().map(|step| (step.at, format!("{} began to fail", words::number(step.count)))).collect();
    frame(label, top, window, &steps, view! { <path class="failed" d=bars(&counts, top)></path> }.into_any())
}

/// When a step of time starts, and its figures in words.
type Step = (DateTime<Utc>, String);

/// The axes and the readouts around shapes that are one unit wide for each step, and 100 high at `top`.
fn frame(label: String, top: i64, window: Window, steps: &[Step], shapes: AnyView) -> AnyView {
    let rule = |(y, value): (&'static str, i64)| {
        view! {
            <line x1="0" x2="100%" y1=y y2=y></line>
            <text x="-8" y=y dy="4" text-anchor="end">{short_number(value)}</text>
        }
    };
    view! {
        <div class="chart">
            <svg role="img" aria-label=label>
                <g class="axis">
                    {[("0%", top), ("50%", top / 2), ("100%", 0)].map(rule).collect_view()}
                    {time_axis(steps, window)}
                </g>
                <svg viewBox=format!("0 0 {} 100", steps.len().max(1)) preserveAspectRatio="none">{shapes}</svg>
                {readouts(steps, window)}
            </svg>
        </div>
    }
    .into_any()
}

#[component]
pub fn Legend() -> impl IntoView {
    view! {
        <ul class="legend">
            <li class="accepted">"Accepted"</li>
            <li class="completed">"Completed"</li>
            <li class="failed">"Failed attempts"</li>
        </ul>
    }
}

fn percent(index: usize, of: usize) -> String {
    format!("{:.3}%", 100.0 * index as f64 / of as f64)
}

fn time_axis(points: &[Step], window: Window) -> AnyView {
    let clock = Clock::current();
    let (every, pattern) = match window {
        Window::Hour => (15 * 60, "%H:%M"),
        Window::Day => (6 * 3600, "%H:%M"),
        Window::Week => (24 * 3600, "%a"),
    };
    let period = |(at, _): &Step| {
        let local = at.with_timezone(&clock.zone).naive_local();
        local.and_utc().timestamp() / every
    };
    let ticks = (1..points.len()).filter(|&i| period(&points[i]) != period(&points[i - 1]));
    let tick = |index: usize| {
        let (x, time) = (percent(index, points.len()), clock.format(points[index].0, pattern));
        view! { <text x=x y="100%" dy="16" text-anchor="middle">{time}</text> }
    };
    ticks.map(tick).collect_view().into_any()
}

/// A column for each point, whose figures the style sheet shows under the pointer.
fn readouts(points: &[Step], window: Window) -> AnyView {
    let clock = Clock::current();
    let pattern = if matches!(window, Window::Week) { "%a %H:%M" } else { "%H:%M" };
    let column = |(index, (at, figures)): (usize, &Step)| {
        let figures = format!("{} · {figures}", clock.format(*at, pattern));
        view! {
            <g class="readout">
                <rect x=percent(index, points.len()) width=percent(1, points.len()) height="100%"></rect>
                <text x="100%" y="-8" text-anchor="end">{figures}</text>
            </g>
        }
    };
    points.iter().enumerate().map(column).collect_view().into_any()
}

#[component]
pub fn Sparkline(accepted: Vec<i64>, completed: Vec<i64>) -> impl IntoView {
    // With no floor, one message a minute would look like a storm.
    let top = accepted.iter().chain(&completed).copied().max().unwrap_or(0).max(6);
    let label = format!(
        "{} accepted, {} completed",
        words::number(accepted.iter().sum()),
        words::number(completed.iter().sum())
    );
    let frame = format!("0 0 {} 100", accepted.len().max(1));
    view! {
        <svg class="sparkline" role="img" aria-label=label viewBox=frame preserveAspectRatio="none">
            <path class="accepted" d=bars(&accepted, top)></path>
            <path class="completed" d=line(&completed, top)></path>
        </svg>
    }
}

/// A run's totals, side by side. What is not started stays empty.
#[component]
pub fn Progress(totals: RunTotals, frozen: i64) -> impl IntoView {
    let mut reached = 0;
    let parts = [
        ("completed", totals.completed),
        ("retrying", totals.retrying),
        ("dead", totals.dead_again),
        ("changed", totals.changed),
    ]
    .map(|(class, count)| {
        let x = reached;
        reached += count;
        view! { <rect class=class x=x width=count height="1"></rect> }
    });
    view! {
        <svg
            class="progress"
            role="progressbar"
            aria-label="Messages that the run has reached"
            aria-valuemax=frozen
            aria-valuenow=reached
            viewBox=format!("0 0 {} 1", frozen.max(1))
            preserveAspectRatio="none"
        >
            {parts.collect_view()}
        </svg>
    }
}

fn height(value: i64, top: i64) -> f64 {
    100.0 * value as f64 / top as f64
}

fn bars(values: &[i64], top: i64) -> String {
    let mut path = String::new();
    for (x, &value) in values.iter().enumerate().filter(|(_, value)| **value > 0) {
        // One failure among thousands must still show.
        let height = height(value, top).max(1.5);
        _ = write!(path, "M{x}.12 100v-{height:.1}h.76V100z");
    }
    path
}

fn line(values: &[i64], top: i64) -> String {
    let mut path = String::new();
    for (x, &value) in values.iter().enumerate() {
        let pen = if x == 0 { 'M' } else { 'L' };
        _ = write!(path, "{pen}{x}.5 {:.1}", 100.0 - height(value, top));
    }
    path
}

/// The least round number that is no lower, and whose half is round too.
fn round_up(highest: i64) -> i64 {
    let magnitude = 10_i64.pow(highest.max(1).ilog10());
    let steps = [2, 4, 6, 8, 10].map(|step| step * magnitude);
    steps.into_iter().find(|&top| top >= highest).unwrap_or(highest)
}

fn short_number(value: i64) -> String {
    match value {
        1_000_000.. => format!("{}M", value / 1_000_000),
        1000.. => format!("{}k", value / 1000),
        _ => value.to_string(),
    }
}
