use chrono::{DateTime, Utc};
use leptos::prelude::*;

use super::{Clock, Field, datetime_value};

/// The fields `since` and `until` of a form of filters, in the zone that the rows are in. [`Url::in_utc`] reads them.
///
/// [`Url::in_utc`]: crate::request::Url::in_utc
#[component]
pub fn TimeRange(
    since: Option<DateTime<Utc>>,
    until: Option<DateTime<Utc>>,
    #[prop(default = ["From", "Until"])] labels: [&'static str; 2],
    #[prop(optional)] required: bool,
) -> impl IntoView {
    let clock = Clock::current();
    let field = |label: &str, name: &'static str, at: Option<DateTime<Utc>>| {
        let (label, value) =
            (format!("{label} ({})", clock.zone), at.map(|at| datetime_value(at.with_timezone(&clock.zone))));
        view! { <Field label><input name=name type="datetime-local" value=value required=required /></Field> }
            .into_any()
    };
    view! {
        <input type="hidden" name="zone" value=clock.zone.name() />
        {field(labels[0], "since", since)}
        {field(labels[1], "until", until)}
    }
}
