//! One tenant: its queues, how they have kept up, and the controls that hold them back.

mod heading;
mod limits;
mod queues;

use leptos::prelude::*;

use super::privacy::Erased;
use super::traffic::{self, TrafficSection};
use crate::frame::{Attention, Page};
use crate::kit::FirstMessage;
use crate::pages::endpoints::OfTenant;
use crate::request::{Problem, Visit};
use limits::Limits;
use queues::Queues;

pub async fn page(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(traffic::PARAMETERS)?;
    let admin = visit.tenant_admin()?;
    let tenant = admin.tenant().clone();
    let (counts, pauses) = (admin.counts().await?, admin.pauses().await?);
    let erasure = if counts.is_empty() { admin.erasure().await? } else { None };
    let limits = admin.limits().await?;
    let traffic = TrafficSection::load(&visit).await?;
    let cap = admin.backlog_cap().await?;
    let endpoints = OfTenant::load(&visit).await?;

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
                        {traffic.view()}
                        <Limits tenant counts limits />
                    }
                    .into_any()
                }}
                {endpoints.map(OfTenant::view)}
            </div>
        }
    };
    Ok(Page::new(title, view).live(5).with_attention(attention).with_pauses(banners))
}
