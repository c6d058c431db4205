use std::collections::HashMap;
use std::fmt::Write;

use leptos::prelude::*;
use postroom::admin::Relative;
use postroom::{Id, Tenant};

use super::{StateBadge, Time, Tone};
use crate::request::Url;

const STEP: usize = 22;

/// Generations deeper than this are drawn at this depth, so that the words keep their room.
const DEEPEST: usize = 8;

/// A message's lineage: the original, its replays and corrections, and theirs.
#[component]
pub fn ReplayTree(tenant: Tenant, members: Vec<Relative>, current: Id) -> impl IntoView {
    let draw = |branch: Branch<'_>| {
        let member = branch.member;
        let name = match branch.lines.len() {
            0 => "Original",
            _ if member.correction => "Correction",
            1 => "Replay",
            _ if members.iter().any(|parent| Some(parent.id) == member.parent && parent.correction) => "Replay",
            _ => "Replay of a replay",
        };
        let by = member.actor.as_ref().map(|actor| format!(" by {actor}"));
        let story = format!("To {}{}", member.queue.name(), by.unwrap_or_default());
        view! {
            <li aria-current=(member.id == current).then_some("true")>
                {connectors(&branch)}
                <div>
                    <p class="beside">
                        <a href=Url::message(&tenant, member.id)>{name}</a>
                        <StateBadge state=member.state />
                    </p>
                    <p class="muted">{story} " · " <Time at=member.created_at /></p>
                    {member.reason.clone().map(|reason| view! { <q>{reason}</q> })}
                </div>
            </li>
        }
    };
    view! { <ol class="tree">{branches(&members).into_iter().map(draw).collect_view()}</ol> }
}

struct Branch<'a> {
    member: &'a Relative,
    /// For each generation down to this one, whether its line goes on below this row.
    lines: Vec<bool>,
    has_replays: bool,
}

/// Depth first, with no recursion: a chain of replays can be of any length.
fn branches(members: &[Relative]) -> Vec<Branch<'_>> {
    let mut replays: HashMap<Option<Id>, Vec<&Relative>> = HashMap::new();
    for member in members {
        replays.entry(member.parent).or_default().push(member);
    }
    let roots = replays.remove(&None).unwrap_or_default();
    let mut waiting: Vec<_> = roots.into_iter().map(|root| (root, Vec::new())).collect();
    let mut rows = Vec::new();
    while let Some((member, lines)) = waiting.pop() {
        let own = replays.remove(&Some(member.id)).unwrap_or_default();
        for (from_last, replay) in own.iter().rev().enumerate() {
            let inherited = lines.iter().copied().take(DEEPEST - 1);
            waiting.push((*replay, inherited.chain([from_last > 0]).collect()));
        }
        rows.push(Branch { member, lines, has_replays: !own.is_empty() });
    }
    rows
}

fn connectors(branch: &Branch<'_>) -> AnyView {
    // Rows differ in height, so lines run long and the row's edge cuts them off.
    const BELOW: usize = 2000;
    const DOT_Y: usize = 18;
    let column = |depth: usize| depth * STEP + STEP / 2;
    let depth = branch.lines.len();
    let mut path = String::new();
    for (above, _) in branch.lines.iter().enumerate().filter(|(_, goes_on)| **goes_on) {
        _ = write!(path, "M{} 0V{BELOW}", column(above));
    }
    if depth > 0 {
        _ = write!(path, "M{} 0V{}q0 8 8 8H{}", column(depth - 1), DOT_Y - 8, column(depth));
    }
    if branch.has_replays {
        _ = write!(path, "M{} {DOT_Y}V{BELOW}", column(depth));
    }
    view! {
        <svg width=(depth + 1) * STEP height="1" aria-hidden="true">
            <path d=path></path>
            <circle class=Tone::of(branch.member.state).class() cx=column(depth) cy=DOT_Y r="4.5"></circle>
        </svg>
    }
    .into_any()
}
