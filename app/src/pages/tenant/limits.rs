use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::admin::{Allowance, Limit, QueueCounts, Role};
use postroom::{Queue, Tenant};

use crate::actions::limits::SetLimit;
use crate::actions::pauses::queue_field;
use crate::kit::{Field, FormDialog, Opener, Panel, Table, clipped, dialog_id, fields, typed};
use crate::request::Visit;

/// What each of the tenant's queues allows it. Only those who can set a limit see queues that have none.
#[component]
pub fn Limits(tenant: Tenant, counts: Vec<QueueCounts>, limits: Vec<Limit>) -> impl IntoView {
    let may_set = Visit::current().may(Role::Admin, None);
    let row = |queue: &Queue| {
        let [own, default] = [Some(&tenant), None]
            .map(|whose| limits.iter().find(|limit| limit.queue == *queue && limit.tenant.as_ref() == whose).cloned());
        let allows = |limit: &Option<Limit>| limit.as_ref().map(|limit| limit.allowance).unwrap_or_default();
        let applied = allows(&own).or(allows(&default));
        let words = match (&own, &default) {
            (None, None) if !may_set => return None,
            (None, None) => "None".into(),
            (None, Some(_)) => format!("{applied}, by default"),
            (Some(_), _) => applied.to_string(),
        };
        let controls = may_set.then(|| {
            view! {
                <LimitDialog tenant=Some(tenant.clone()) queue=queue.clone() limit=own />
                <LimitDialog tenant=None queue=queue.clone() limit=default />
            }
        });
        Some(
            view! { <tr>{clipped("strong", queue.name())} {clipped("", &words)} <td class="actions">{controls}</td></tr> },
        )
    };
    let rows: Vec<_> = counts.iter().filter_map(|counts| row(&counts.queue)).collect();
    let columns = vec![("Queue", ""), ("Limit", ""), ("Actions", "w-12")];
    (!rows.is_empty()).then(|| view! { <Panel title="Limits"><Table label="Limits" columns>{rows}</Table></Panel> })
}

/// Without a tenant, it is for the queue's default.
#[component]
fn LimitDialog(tenant: Option<Tenant>, queue: Queue, limit: Option<Limit>) -> impl IntoView {
    let (version, Allowance { rate, concurrency, .. }) =
        limit.map_or((0, Allowance::default()), |limit| (limit.version.0, limit.allowance));
    let (label, whose, blank) = match &tenant {
        Some(tenant) => ("Change", tenant.as_str(), "Leave it blank to use the default, if there is one."),
        None => ("Default", "each tenant", "Leave it blank for no limit."),
    };
    let title = format!("Limit {whose} in {}", queue.name());
    let (tenant, queue) = (tenant.as_ref().map_or("", Tenant::as_str), queue_field(Some(&queue)));
    let id = dialog_id(&format!("limit {tenant} {queue}"));
    let hidden = fields([("tenant", &tenant), ("queue", &queue), ("version", &version)]);
    view! {
        <Opener dialog=id.clone() label class="button small" />
        <FormDialog id title=title.clone() to=SetLimit::PATH hidden confirm=title>
            <p>"A limit holds across all workers. Messages over it are accepted, and wait."</p>
            <Field label="Rate" hint=format!("Such as 10/s, 600/m or 1000/h. {blank}")>
                <input name="rate" value=typed("rate").or(rate.map(String::from)) autocomplete="off" autofocus />
            </Field>
            <Field label="Most at once" hint=blank>
                <input name="concurrency" type="number" min="1" value=typed("concurrency").or(concurrency.map(|most| most.to_string())) />
            </Field>
        </FormDialog>
    }
}
