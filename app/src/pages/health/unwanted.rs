use leptos::prelude::*;
use postroom::ingress::Unwanted;

use crate::kit::{Panel, Table, Time, clipped, words};

/// What was acknowledged and not stored, since a consumer does not want its type.
#[component]
pub fn UnwantedEvents(unwanted: Vec<Unwanted>) -> impl IntoView {
    let columns = vec![
        ("Source", ""),
        ("Consumer", ""),
        ("Last type", "w-10 wide"),
        ("In all", "w-5 end"),
        ("Last", "w-6 end wide"),
    ];
    let row = |unwanted: &Unwanted| {
        view! {
            <tr>
                {clipped("strong", &unwanted.source)}
                {clipped("", &unwanted.consumer)}
                {clipped("wide", &unwanted.last_type)}
                <td class="end">{words::number(unwanted.count)}</td>
                <td class="end wide muted"><Time at=unwanted.last_at /></td>
            </tr>
        }
    };
    let rows = unwanted.iter().map(row).collect_view();
    (!unwanted.is_empty()).then(|| {
        view! { <Panel title="Unwanted events, not stored"><Table label="Unwanted events" columns>{rows}</Table></Panel> }
    })
}
