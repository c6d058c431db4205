use leptos::prelude::*;
use postroom::State;
use postroom::admin::{RunState, RunTotals, Standing};

use super::{Icon, Shape, words};

/// What a colour means. Red is kept for DEAD.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Active,
    /// Late, paused, or otherwise in need of a look.
    Warning,
    Dead,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Plain => "tone-plain",
            Self::Active => "tone-active",
            Self::Warning => "tone-warning",
            Self::Dead => "tone-dead",
        }
    }

    /// For failing messages, of which this many are DEAD.
    pub fn of_failing(dead: i64) -> Self {
        if dead > 0 { Self::Dead } else { Self::Warning }
    }

    pub fn of(state: State) -> Self {
        match state {
            State::Pending | State::Completed | State::Discarded => Self::Plain,
            State::Processing => Self::Active,
            State::Retryable => Self::Warning,
            State::Dead => Self::Dead,
        }
    }
}

impl Shape {
    pub fn of(state: State) -> Self {
        match state {
            State::Pending => Self::CLOCK,
            State::Processing => Self::PLAY,
            State::Retryable => Self::AGAIN,
            State::Completed => Self::CHECK,
            State::Dead => Self::CROSS,
            State::Discarded => Self::BARRED,
        }
    }
}

#[component]
pub fn Badge(
    #[prop(into)] text: String,
    #[prop(optional)] tone: Tone,
    #[prop(optional)] shape: Option<Shape>,
) -> impl IntoView {
    view! {
        <span class=format!("badge {}", tone.class())>
            {shape.map(|shape| view! { <Icon shape /> })}
            {text}
        </span>
    }
}

#[component]
pub fn StateBadge(state: State) -> impl IntoView {
    view! { <Badge text=words::state(state) tone=Tone::of(state) shape=Shape::of(state) /> }
}

/// Each word that applies to a tenant or a queue, the most pressing first.
#[component]
pub fn Status(standing: Standing, dead: i64, paused: bool) -> impl IntoView {
    let words = [
        (standing.failing > 0).then_some(("Failing", Tone::of_failing(dead), Shape::ALERT)),
        standing.late.then_some(("Late", Tone::Warning, Shape::CLOCK)),
        paused.then_some(("Paused", Tone::Warning, Shape::PAUSE)),
    ];
    let badges: Vec<_> =
        words.into_iter().flatten().map(|(text, tone, shape)| view! { <Badge text tone shape /> }).collect();
    if badges.is_empty() {
        return view! { <span class="muted">"On time"</span> }.into_any();
    }
    view! { <div class="badges">{badges}</div> }.into_any()
}

#[component]
pub fn RunBadge(state: RunState, totals: RunTotals) -> impl IntoView {
    let (text, tone, shape) = match state {
        RunState::Draft => ("Not started", Tone::Plain, Shape::CLOCK),
        RunState::Running => ("Running", Tone::Active, Shape::PLAY),
        RunState::Paused => ("Paused", Tone::Warning, Shape::PAUSE),
        RunState::Stopped => ("Stopped", Tone::Warning, Shape::ALERT),
        RunState::Cancelled => ("Cancelled", Tone::Plain, Shape::BARRED),
        RunState::Finished if totals.dead_again + totals.retrying > 0 => ("Some failed", Tone::Warning, Shape::ALERT),
        RunState::Finished => ("Finished", Tone::Plain, Shape::CHECK),
        other => (other.as_str(), Tone::Plain, Shape::CLOCK),
    };
    view! { <Badge text tone shape /> }
}
