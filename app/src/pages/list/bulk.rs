//! The ways from a list to a recovery run: all that match, or the ticked rows.

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::State;
use postroom::admin::{Filter, Role, RunAction, Summary};

use crate::actions::runs::{PreviewPicked, PreviewRun};
use crate::islands::SelectionBar;
use crate::kit::{Field, Fields, Form, FormDialog, Opener, Select, fields, typed, words};
use crate::request::Visit;

fn scope_fields(visit: &Visit, filter: &Filter) -> Fields {
    let tenant = visit.tenant.as_ref().map_or("", |tenant| tenant.as_str());
    fields([
        ("filter[kind]", &filter.kind),
        ("filter[tenant]", &tenant),
        ("filter[queue]", &filter.queue.as_deref().unwrap_or_default()),
        ("filter[cause]", &filter.cause.as_deref().unwrap_or_default()),
    ])
}

fn may_act(visit: &Visit) -> bool {
    match &visit.tenant {
        Some(tenant) => visit.may(Role::Operator, Some(tenant)),
        None => visit.may_somewhere(Role::Operator),
    }
}

/// A run cannot be narrowed by id or key, and a button must not reach past the rows shown.
pub fn is_offered(visit: &Visit, filter: &Filter) -> bool {
    may_act(visit) && filter.message_id.is_none() && filter.ordering_key.is_none()
}

#[component]
pub fn BulkActions(filter: Filter, matching: Option<i64>, targets: Vec<String>) -> impl IntoView {
    let visit = Visit::current();
    if !is_offered(&visit, &filter) || matching == Some(0) {
        return ().into_any();
    }
    let place = match &visit.tenant {
        Some(tenant) => tenant.to_string(),
        None if visit.may(Role::Operator, None) => "all tenants".to_owned(),
        None => "your tenants".to_owned(),
    };
    let scope = format!("{} in {place}", matching.map_or("all these".into(), words::number));
    let mut hidden = scope_fields(&visit, &filter);
    match filter.state {
        Some(State::Dead) => view! {
            <Form to=PreviewRun::PATH hidden class="controls">
                <button class="button small primary" name="action" value="requeue">{format!("Requeue {scope}")}</button>
                <button class="button small quiet apart" name="action" value="discard">
                    {format!("Discard {scope}")}
                </button>
            </Form>
        }
        .into_any(),
        Some(State::Completed) => {
            hidden.push(("action", "replay".into()));
            let noun = words::queue(filter.kind);
            view! { <ReplayRange place hidden noun targets /> }.into_any()
        }
        _ => ().into_any(),
    }
}

#[component]
fn ReplayRange(place: String, hidden: Fields, noun: &'static str, targets: Vec<String>) -> impl IntoView {
    let title = format!("Replay a time range in {place}");
    let mut options = vec![(String::new(), "The one that each had".to_owned())];
    options.extend(targets.into_iter().map(|name| (name.clone(), name)));
    view! {
        <Opener dialog="replay-range" label=title.clone() class="button small" />
        <FormDialog id="replay-range" title to=PreviewRun::PATH hidden confirm="Preview">
            <p>"The next page says how many messages that is. Nothing is replayed until you confirm it there."</p>
            <Field label="Completed from (UTC)">
                <input name="filter[since]" type="datetime-local" value=typed("filter[since]") required />
            </Field>
            <Field label="Until (UTC)" hint="Blank means up to now.">
                <input name="filter[until]" type="datetime-local" value=typed("filter[until]") />
            </Field>
            <Field label=noun><Select name="to" options /></Field>
        </FormDialog>
    }
}

/// What can be done with ticked rows.
pub struct Selection {
    actions: &'static [RunAction],
    hidden: Fields,
}

impl Selection {
    pub fn of(visit: &Visit, filter: &Filter, rows: &[Summary]) -> Option<Self> {
        let actions: &[RunAction] = match filter.state? {
            State::Dead => &[RunAction::Requeue, RunAction::Discard],
            State::Discarded | State::Retryable => &[RunAction::Requeue],
            State::Completed => &[RunAction::Replay],
            State::Pending | State::Processing => return None,
        };
        let hidden = scope_fields(visit, &Filter::new(filter.kind));
        (may_act(visit) && !rows.is_empty()).then_some(Self { actions, hidden })
    }

    pub fn view(self) -> AnyView {
        let button = |&action: &RunAction| (action.to_string(), words::verb(action).to_owned());
        let actions = self.actions.iter().map(button).collect();
        view! {
            <Form to=PreviewPicked::PATH hidden=self.hidden id="selection">
                <SelectionBar actions />
            </Form>
        }
        .into_any()
    }
}
