use leptos::prelude::*;
use postroom::admin::{Limit, QueueCounts, Role};
use postroom::{Queue, Tenant};

use crate::actions::pauses::queue_field;
use crate::kit::{LimitDialog, Panel, Table, clipped, fields};
use crate::request::Visit;

/// What each of the tenant's queues allows it. Only those who can set a limit see queues that have none.
#[component]
pub fn Limits(tenant: Tenant, counts: Vec<QueueCounts>, limits: Vec<Limit>) -> impl IntoView {
    let may_set = Visit::current().may(Role::Admin, None);
    let row = |queue: &Queue| {
        let [own, default] = [Some(&tenant), None].map(|whose| {
            limits
                .iter()
                .find(|limit| limit.queue == *queue && limit.endpoint.is_none() && limit.tenant.as_ref() == whose)
                .cloned()
        });
        let allows = |limit: &Option<Limit>| limit.as_ref().map(|limit| limit.allowance).unwrap_or_default();
        let applied = allows(&own).or(allows(&default));
        let words = match (&own, &default) {
            (None, None) if !may_set => return None,
            (None, None) => "None".into(),
            (None, Some(_)) => format!("{applied}, by default"),
            (Some(_), _) => applied.to_string(),
        };
        let controls = may_set.then(|| {
            let scope = |tenant: &str| fields([("tenant", &tenant), ("queue", &queue_field(Some(queue)))]);
            let title = |whose: &str| format!("Limit {whose} in {}", queue.name());
            let blank = "Leave it blank to use the default, if there is one.";
            view! {
                <LimitDialog label="Change" title=title(tenant.as_str()) scope=scope(tenant.as_str()) limit=own blank />
                <LimitDialog label="Default" title=title("each tenant") scope=scope("") limit=default />
            }
        });
        Some(
            view! { <tr>{clipped("strong", queue.name())} {clipped("", &words)} <td class="actions"><div class="controls">{controls}</div></td></tr> },
        )
    };
    let rows: Vec<_> = counts.iter().filter_map(|counts| row(&counts.queue)).collect();
    let columns = vec![("Queue", ""), ("Limit", ""), ("Actions", "w-12")];
    (!rows.is_empty()).then(|| view! { <Panel title="Limits"><Table label="Limits" columns>{rows}</Table></Panel> })
}
