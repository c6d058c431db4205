use leptos::prelude::*;
use postroom::admin::{Pause, QueueCounts, Role};
use postroom::{State, Tenant};

use crate::kit::{Clock, Opener, PauseDialog, Standing, Table, Tone, dialog_id, figure, words};
use crate::request::{Url, Visit};

/// A tenant's consumers and destinations. Every count opens its rows.
#[component]
pub fn Queues(tenant: Tenant, counts: Vec<QueueCounts>, pauses: Vec<Pause>) -> impl IntoView {
    let clock = Clock::current();
    let may_pause = Visit::current().may(Role::Operator, Some(&tenant));
    let columns = vec![
        ("Queue", ""),
        ("Status", "w-7 wide"),
        ("Oldest due", "w-7 end wide"),
        ("Pending", "w-6 end"),
        ("Processing", "w-7 end wide"),
        ("Retrying", "w-6 end wide"),
        ("Dead", "w-6 end"),
        ("Completed", "w-7 end wide"),
        ("Actions", "w-6"),
    ];
    let row = |row: &QueueCounts| {
        let queue = &row.queue;
        let paused = pauses.iter().any(|pause| pause.queue.as_ref().is_none_or(|other| other == queue));
        let late = row.oldest_due.is_some_and(|due| clock.is_late(due));
        let list = Url::list(queue.kind()).with("tenant", &tenant).with("queue", queue.name());
        let count = |state| figure(row.counts.of(state), Tone::of(state), list.with("state", state));
        let status = view! { <Standing paused late dead=row.counts.dead /> };
        let pause = (may_pause && !paused).then(|| {
            let id = dialog_id(&list.to_string());
            view! {
                <Opener dialog=id.clone() label="Pause" class="button small" />
                <PauseDialog id tenant=Some(tenant.clone()) queue=Some(queue.clone()) />
            }
        });
        view! {
            <tr data-row data-key=list.to_string()>
                <td>
                    <a class="strong" data-open href=list.clone()>{queue.name().to_owned()}</a>
                    <span class="muted wide">{format!(" · {}", words::list(queue.kind()).to_lowercase())}</span>
                </td>
                <td class="wide">{status}</td>
                <td class=if late { "end wide figure tone-warning" } else { "end wide muted" }>
                    {row.oldest_due.map_or("–".into(), |due| words::span(clock.now - due))}
                </td>
                <td class="end">{count(State::Pending)}</td>
                <td class="end wide">{count(State::Processing)}</td>
                <td class="end wide">{count(State::Retryable)}</td>
                <td class="end">{count(State::Dead)}</td>
                <td class="end wide">{count(State::Completed)}</td>
                <td class="actions">{pause}</td>
            </tr>
        }
    };
    let rows = counts.iter().map(row).collect_view();
    view! { <Table label="Consumers and destinations" columns>{rows}</Table> }
}
