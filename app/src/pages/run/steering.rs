use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::admin::{Role, Run, RunAction, RunState};

use super::run_name;
use crate::actions::runs::{CancelRun, PauseRun, ResumeRun, StartRun};
use crate::kit::{Callout, Form, Reason, ResumeButton, Shape, Tone, fields, words};
use crate::request::Visit;

fn may_steer(run: &Run) -> bool {
    let visit = Visit::current();
    run.tenants.iter().all(|tenant| visit.may(Role::Operator, Some(tenant)))
}

#[component]
pub fn Steering(run: Run) -> impl IntoView {
    let cancel = (CancelRun::PATH, "Cancel run", "button quiet apart");
    let verbs = match run.state {
        _ if !may_steer(&run) => vec![],
        RunState::Draft => vec![cancel],
        RunState::Running => vec![(PauseRun::PATH, "Pause run", "button"), cancel],
        RunState::Paused => vec![(ResumeRun::PATH, "Resume run", "button primary"), cancel],
        RunState::Stopped => vec![(ResumeRun::PATH, "Try a new sample", "button primary"), cancel],
        _ => vec![],
    };
    let button = |(to, label, class): (&'static str, &'static str, &'static str)| {
        view! { <Form to hidden=fields([("run", &run.id)])><button class=class>{label}</button></Form> }
    };
    view! { <div class="controls">{verbs.into_iter().map(button).collect_view()}</div> }
}

/// What a draft would do, and the reason that starts it.
#[component]
pub fn Confirmation(run: Run) -> impl IntoView {
    let frozen = format!(
        "The set is frozen at {}, as listed below. One that changes from now on is left alone, and none is added. ",
        words::counted(run.frozen, "message")
    );
    let plan = match run.action {
        RunAction::Discard => "Each keeps its identity for deduplication, and a requeue undoes the discard.",
        _ => "A small sample goes first. If it completes, the run ramps up; if it fails again, the run stops itself.",
    };
    let warning = (run.action == RunAction::Replay).then(|| {
        view! {
            <Callout tone=Tone::Warning shape=Shape::ALERT>
                <p><strong>"The business effect of each will happen again."</strong></p>
            </Callout>
        }
    });
    let label = run_name(&run);
    may_steer(&run).then(|| {
        view! {
            <Form to=StartRun::PATH hidden=fields([("run", &run.id)]) class="panel stack confirmation">
                <h2>"Nothing has happened yet"</h2>
                <p>{frozen}{plan}</p>
                {warning}
                <div class="filters">
                    <Reason />
                    <button class="button primary">{label}</button>
                </div>
            </Form>
        }
    })
}

/// Why the run has stopped, or cannot go on.
#[component]
pub fn Obstacles(run: Run) -> impl IntoView {
    let stopped = run.stop_reason.map(|why| {
        view! {
            <Callout tone=Tone::Warning shape=Shape::ALERT>
                <p><strong>"The run stopped itself."</strong>" "{words::sentence(&why)}</p>
            </Callout>
        }
    });
    let over = matches!(run.state, RunState::Cancelled | RunState::Finished);
    let set_aside = (run.state == RunState::Running && !run.set_aside.is_empty()).then(|| {
        let tenants = words::tenants(run.set_aside.len() as i64, &run.set_aside);
        view! {
            <Callout tone=Tone::Warning shape=Shape::ALERT>
                <p>
                    <strong>{format!("Too many messages failed again in {tenants}.")}</strong>
                    " The run starts no more there, and goes on in the other tenants."
                </p>
            </Callout>
        }
    });
    let pauses = run.blocked_by.into_iter().filter(|_| !over).map(|pause| {
        let what = format!(
            "The messages of {} wait while it is paused.",
            words::pause_scope(pause.tenant.as_ref(), pause.queue.as_ref())
        );
        view! {
            <Callout tone=Tone::Warning shape=Shape::PAUSE>
                <p><strong>{what}</strong>" Resume it once the fix is out."</p>
                <ResumeButton tenant=pause.tenant queue=pause.queue />
            </Callout>
        }
    });
    view! { {stopped} {set_aside} {pauses.collect_view()} }
}
