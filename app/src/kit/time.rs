use chrono::{DateTime, Datelike, SecondsFormat, TimeDelta, Utc};
use chrono_tz::Tz;
use leptos::prelude::*;

/// The moment of rendering, and the zone that the operator reads times in.
#[derive(Clone, Copy)]
pub struct Clock {
    pub now: DateTime<Utc>,
    pub zone: Tz,
}

impl Clock {
    /// How long a due message waits before the console calls it late.
    const LATE_AFTER: TimeDelta = TimeDelta::seconds(60);

    pub fn current() -> Self {
        expect_context()
    }

    pub fn is_late(self, due: DateTime<Utc>) -> bool {
        self.now - due > Self::LATE_AFTER
    }

    /// As much of the date as differs from today's.
    pub fn short(self, at: DateTime<Utc>) -> String {
        let (local, today) = (at.with_timezone(&self.zone), self.now.with_timezone(&self.zone));
        if local.date_naive() == today.date_naive() {
            self.format(at, "%H:%M:%S")
        } else if local.year() == today.year() {
            self.format(at, "%b %-d, %H:%M")
        } else {
            self.format(at, "%b %-d, %Y")
        }
    }

    pub fn full(self, at: DateTime<Utc>) -> String {
        self.format(at, "%Y-%m-%d %H:%M:%S %Z")
    }

    pub fn format(self, at: DateTime<Utc>, pattern: &str) -> String {
        at.with_timezone(&self.zone).format(pattern).to_string()
    }
}

#[component]
pub fn Time(at: DateTime<Utc>, #[prop(optional)] full: bool) -> impl IntoView {
    let clock = Clock::current();
    view! {
        <time
            datetime=at.to_rfc3339_opts(SecondsFormat::Millis, true)
            title=clock.format(at, "%Y-%m-%d %H:%M:%S%.3f %Z")
        >
            {if full { clock.full(at) } else { clock.short(at) }}
        </time>
    }
}

/// A time as a `datetime-local` field holds it. Such fields are in UTC, like the addresses they fill.
pub fn datetime_value(at: DateTime<Utc>) -> String {
    at.format("%Y-%m-%dT%H:%M").to_string()
}
