//! One tenant: its queues, how they have kept up, and the controls that hold them back.

mod heading;
mod limits;
mod queues;
mod traffic;

use leptos::prelude::*;
use postroom::admin::Window;

use super::privacy::Erased;
use crate::frame::{Attention, Page};
use crate::kit::FirstMessage;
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
    let cap = admin.backlog_cap().await?;

    let (title, attention, banners) = (tenant.to_string(), Attention::of(&counts), pauses.clone());
    let view = move || {
        let heading = heading::heading(&visit, &tenant, &counts, &pauses, cap);
        view! {
            {heading}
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
