use leptos::prelude::*;
use postroom::admin::Incident;

use super::list::table;
use crate::kit::Panel;
use crate::request::Visit;

/// An alert leads to one incident, so that page lists the others that it stands for.
pub fn related_panel(visit: &Visit, related: &[Incident]) -> Option<AnyView> {
    let rows = (!related.is_empty()).then(|| table(visit, "Related incidents", related))?;
    let aside = view! { <span class="muted">"They share one alert with this"</span> }.into_any();
    Some(view! { <Panel title="Began at the same time" aside>{rows}</Panel> }.into_any())
}
