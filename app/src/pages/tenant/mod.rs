//! One tenant: its queues, how they have kept up, and the controls that hold them back.

mod limits;
mod queues;
mod traffic;

use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use postroom::Tenant;
use postroom::admin::{Role, Window};

use super::privacy::{self, Erased};
use crate::actions::pauses::CapBacklog;
use crate::frame::{Attention, Page};
use crate::kit::{Field, FirstMessage, FormDialog, Heading, Opener, PauseDialog, fields, typed, words};
use crate::request::{Problem, Visit};
use limits::Limits;
use queues::Queues;
use traffic::Traffic;

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&["window"])?;
    let window = match visit.url.text("window") {
        None | Some("hour") => Window::Hour,
        Some("day") => Window::Day,
        Some("week") => Window::Week,
        Some(_) => return Err(Problem::invalid("window", "must be hour, day or week")),
    };
    let admin = visit.tenant_admin()?;
    let tenant = admin.tenant().clone();
    let (counts, pauses) = (admin.counts().await?, admin.pauses().await?);
    let history = if counts.is_empty() { Vec::new() } else { admin.history(window).await? };
    let erasure = if counts.is_empty() { admin.erasure().await? } else { None };
    let limits = admin.limits().await?;
    // The cap is in the heading, which polls do not update.
    let cap = if visit.polling { None } else { admin.backlog_cap().await? };

    let (title, attention, banners) = (tenant.to_string(), Attention::of(&counts), pauses.clone());
    let view = move || {
        let paused = pauses.iter().any(|pause| pause.queue.is_none());
        let may_pause = visit.may(Role::Operator, Some(&tenant)) && !paused;
        let controls = view! {
            <a class="button" href=privacy::url(&tenant)>"Privacy"</a>
            {visit.may(Role::Admin, None).then(|| view! { <CapDialog tenant=tenant.clone() cap /> })}
            {may_pause.then(|| view! {
                <Opener dialog="pause" label=format!("Pause {tenant}") />
                <PauseDialog id="pause" tenant=Some(tenant.clone()) queue=None />
            })}
        };
        let note = cap.map_or(String::new(), |cap| format!("Backlog capped at {}", words::number(cap)));
        view! {
            <a class="back" data-close href="/">"All tenants"</a>
            <Heading title=tenant.to_string() note>{controls}</Heading>
            <div class="sections" data-live="tenant">
                {if let Some(erasure) = erasure {
                    view! { <Erased tenant erasure /> }.into_any()
                } else if counts.is_empty() {
                    view! { <FirstMessage /> }.into_any()
                } else {
                    view! {
                        <Queues tenant=tenant.clone() counts=counts.clone() pauses />
                        <Traffic history window />
                        <Limits tenant counts limits />
                    }
                    .into_any()
                }}
            </div>
        }
    };
    Ok(Page::new(title, view).live(5).with_attention(attention).with_pauses(banners))
}

#[component]
fn CapDialog(tenant: Tenant, cap: Option<i64>) -> impl IntoView {
    let title = format!("Cap the backlog of {tenant}");
    let hidden = fields([("tenant", &tenant)]);
    view! {
        <Opener dialog="cap" label="Backlog cap" />
        <FormDialog id="cap" title to=CapBacklog::PATH hidden confirm="Save">
            <p>"At the cap, senders of new messages are told to try again later. Other tenants are not affected."</p>
            <Field label="Most messages waiting" hint="Leave it blank for no cap.">
                <input name="cap" type="number" min="1" value=typed("cap").or(cap.map(|cap| cap.to_string())) autofocus />
            </Field>
        </FormDialog>
    }
}
