//! What is DEAD, grouped by cause, and the way to recover each group.

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::admin::{FailureGroup, QueueCounts, Role};
use postroom::{Kind, Queue, State, Tenant};

use crate::actions::runs::PreviewRun;
use crate::frame::{Page, dead_in};
use crate::kit::{Empty, Form, Heading, Opener, PauseDialog, Shape, Table, Time, dialog_id, fields, words};
use crate::request::{Problem, Url, Visit};

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&[])?;
    let counts = visit.counts().await?;
    let dead = dead_in(&counts);
    let groups = if dead == 0 { Vec::new() } else { visit.admin.failures(visit.tenant.as_ref()).await? };
    let view = move || {
        let note = match groups.len() {
            0 => String::new(),
            shown @ FailureGroup::LIMIT.. => {
                format!("{} dead; these are the {shown} largest causes", words::number(dead))
            }
            causes => format!("{} dead, from {}", words::number(dead), words::counted(causes as i64, "cause")),
        };
        let all = [Kind::Receipt, Kind::Event].map(|kind| requeue_all(&visit, &counts, &groups, kind)).collect_view();
        view! {
            <div data-live="failures">
                <Heading title="Failures" note>{all}</Heading>
                {if groups.is_empty() { nothing_dead(&visit) } else { table(&visit, &groups) }}
            </div>
        }
    };
    Ok(Page::new("Failures", view).live(8).with_dead(dead))
}

/// One bad deploy often fails in several ways.
fn requeue_all(visit: &Visit, counts: &[QueueCounts], groups: &[FailureGroup], kind: Kind) -> Option<AnyView> {
    let causes = groups.iter().filter(|group| group.kind == kind).count();
    let dead = counts.iter().filter(|row| row.queue.kind() == kind).map(|row| row.counts.dead).sum();
    let tenant = visit.tenant.as_ref();
    let label = format!(
        "Requeue all {} in {}",
        words::counted(dead, kind.as_str()),
        tenant.map_or("all tenants", Tenant::as_str)
    );
    let hidden = fields([("filter[kind]", &kind), ("filter[tenant]", &tenant.map_or("", Tenant::as_str))]);
    (causes > 1 && visit.may(Role::Operator, tenant)).then(|| {
        view! {
            <Form to=PreviewRun::PATH hidden>
                <button class="button" name="action" value="requeue">{label}</button>
            </Form>
        }
        .into_any()
    })
}

fn nothing_dead(visit: &Visit) -> AnyView {
    let retrying = visit.link("/inbox").with("state", State::Retryable);
    view! {
        <Empty shape=Shape::CHECK title="Nothing is dead">
            <p>"Messages that run out of attempts, or fail for good, gather here by cause."</p>
            <a class="button" href=retrying>"See what is retrying"</a>
        </Empty>
    }
    .into_any()
}

fn table(visit: &Visit, groups: &[FailureGroup]) -> AnyView {
    let columns = vec![
        ("Dead", "w-5 end"),
        ("Cause", ""),
        ("First seen", "w-7 end wide"),
        ("Last seen", "w-7 end wide"),
        ("Actions", "w-26"),
    ];
    let rows = groups.iter().map(|group| row(visit, group)).collect_view();
    view! {
        <Table label="Causes" class="failures stacks" columns>{rows}</Table>
        <p class="footnote">
            "In a cause, # stands for a number or an id, and … for a quoted value. "
            "Where you are only a viewer, a cause is the one that the handler set, or else the error's class."
        </p>
    }
    .into_any()
}

fn row(visit: &Visit, group: &FailureGroup) -> AnyView {
    let rows = Url::list(group.kind)
        .maybe("tenant", visit.tenant.as_ref())
        .with("state", State::Dead)
        .with("cause", &group.cause);
    let mut whereabouts = format!("{} {}", words::queue(group.kind), words::joined(&group.queues));
    if !group.builds.is_empty() {
        whereabouts += &format!(" · build {}", words::joined(&group.builds));
    }
    let mut tenants = words::joined(&group.tenants);
    if group.tenant_count > group.tenants.len() as i64 {
        tenants += &format!(" and {} more", group.tenant_count - group.tenants.len() as i64);
    }
    view! {
        <tr data-row data-key=rows.to_string()>
            <td class="end figure tone-dead">{words::number(group.count)}</td>
            <td class="below">
                <a class="strong" data-open href=rows.clone()>{group.cause.clone()}</a>
                <p class="muted">{whereabouts}</p>
                <p class="muted">{format!("In {tenants}")}</p>
            </td>
            <td class="end wide muted"><Time at=group.first_seen /></td>
            <td class="end wide muted"><Time at=group.last_seen /></td>
            <td class="actions below">
                <div class="controls">{pause(visit, dialog_id(&rows.to_string()), group)} {recover(visit, group)}</div>
            </td>
        </tr>
    }
    .into_any()
}

/// Offered where the group has one queue, which is then surely the one to stop.
fn pause(visit: &Visit, id: String, group: &FailureGroup) -> Option<AnyView> {
    let [name] = group.queues.as_slice() else { return None };
    let queue = Queue::new(group.kind, name).ok()?;
    let tenant = match (&visit.tenant, group.tenants.as_slice()) {
        (Some(tenant), _) => Some(tenant.clone()),
        (None, [only]) if !visit.may(Role::Operator, None) => Some(only.clone()),
        _ => None,
    };
    visit.may(Role::Operator, tenant.as_ref()).then(|| {
        view! {
            <Opener dialog=id.clone() label="Pause" class="button small" />
            <PauseDialog id tenant queue=Some(queue) />
        }
        .into_any()
    })
}

fn recover(visit: &Visit, group: &FailureGroup) -> Option<AnyView> {
    let may_act = group.tenants.iter().all(|tenant| visit.may(Role::Operator, Some(tenant)));
    let scope = format!("{} in {}", words::number(group.count), words::tenants(group.tenant_count, &group.tenants));
    let tenant = visit.tenant.as_ref().map_or("", |tenant| tenant.as_str());
    let hidden = fields([("filter[kind]", &group.kind), ("filter[tenant]", &tenant), ("filter[cause]", &group.cause)]);
    may_act.then(|| {
        view! {
            <Form to=PreviewRun::PATH hidden class="controls">
                <button class="button small tinted recover" name="action" value="requeue" data-requeue>
                    <span class="lead">{format!("Requeue {scope}")}</span>
                </button>
                <button class="button small quiet apart" name="action" value="discard">
                    "Discard"<span class="unseen">{format!(" {scope}")}</span>
                </button>
            </Form>
        }
        .into_any()
    })
}
