//! What surrounds every page: the document, the rail, the top bar and the banners.

mod document;
mod rail;
mod top_bar;
mod trouble;

use axum::response::Response;
use leptos::prelude::*;
use postroom::admin::Pause;

pub use document::render;
pub use trouble::show_problem;

use crate::islands::{CopyButton, Dialogs};
use crate::kit::{Callout, PauseBanner, Shape, Tone, words};
use crate::request::{Notice, Problem, Url, Visit};
use rail::{Rail, ShortcutList};
use top_bar::TopBar;

/// More pauses than this fold into one line, so that they leave room for the page.
const PAUSES_SHOWN: usize = 2;

/// A page whose data is loaded. Its view is made later, where the render's context exists.
pub struct Page {
    title: String,
    /// The rail's entry to mark, if not the one of the page's own path.
    section: Option<String>,
    /// Seconds between polls, if it is live.
    every: Option<u32>,
    polled_at: Option<Url>,
    view: Box<dyn FnOnce() -> AnyView + Send>,
}

impl Page {
    pub fn new<V: IntoView + 'static>(title: impl Into<String>, view: impl FnOnce() -> V + Send + 'static) -> Self {
        Self { title: title.into(), section: None, every: None, polled_at: None, view: Box::new(|| view().into_any()) }
    }

    pub fn under(self, section: &str) -> Self {
        Self { section: Some(section.to_owned()), ..self }
    }

    pub fn live(self, every_seconds: u32) -> Self {
        Self { every: Some(every_seconds), ..self }
    }

    /// Where to poll, if that must say more than the page's own address does.
    pub fn polled_at(self, url: Url) -> Self {
        Self { polled_at: Some(url), ..self }
    }
}

/// What every page shows of the tenants in view.
#[derive(Default)]
pub struct Surroundings {
    dead: i64,
    pauses: Vec<Pause>,
}

impl Surroundings {
    pub async fn load(visit: &Visit) -> Result<Self, Problem> {
        let (counts, pauses) = match &visit.tenant {
            Some(_) => {
                let tenant = visit.tenant_admin()?;
                (tenant.counts().await?, tenant.pauses().await?)
            }
            None => (visit.admin.counts().await?, visit.admin.pauses().await?),
        };
        Ok(Self { dead: counts.iter().map(|queue| queue.counts.dead).sum(), pauses })
    }
}

pub fn show(visit: &Visit, around: Surroundings, page: Page) -> Response {
    let notice = Notice::take(visit);
    let section = page.section.unwrap_or_else(|| visit.url.path().to_owned());
    let poll = page.every.map(|_| page.polled_at.as_ref().unwrap_or(&visit.url).to_string());
    render(visit, &page.title, move || {
        provide_context(visit.clone());
        view! {
            <a class="skip" href="#page">"Skip to the page"</a>
            <Rail section=section.clone() dead=around.dead />
            <TopBar section=section.clone() live=poll.is_some() />
            <main id="page" data-poll=poll.clone() data-every=page.every>
                <div class="banners" data-live="pauses">{pause_banners(around.pauses)}</div>
                {notice.map(|notice| view! { <Announcement notice /> })}
                {(page.view)()}
            </main>
            <ShortcutList />
            <Dialogs />
        }
        .into_any()
    })
}

fn pause_banners(pauses: Vec<Pause>) -> AnyView {
    let count = pauses.len();
    let banners = pauses.into_iter().map(|pause| view! { <PauseBanner pause /> }).collect_view();
    if count <= PAUSES_SHOWN {
        return banners.into_any();
    }
    view! {
        <details>
            <summary class="callout tone-warning">
                <strong>{format!("{} in force", words::counted(count as i64, "pause"))}</strong>
            </summary>
            {banners}
        </details>
    }
    .into_any()
}

#[component]
pub fn Announcement(notice: Notice) -> impl IntoView {
    let (role, tone, shape, words) = match notice {
        Notice::Done(text) => ("status", Tone::Active, Shape::CHECK, view! { <p>{text}</p> }.into_any()),
        Notice::Failed(text) => {
            let text = words::sentence(&text);
            ("alert", Tone::Warning, Shape::ALERT, view! { <p>{text}</p> }.into_any())
        }
        Notice::Key { name, secret } => {
            let words = view! {
                <p>
                    {format!("Copy the key {name} now. It will not be shown again: ")}
                    <code id="new-key">{secret}</code>
                </p>
                <CopyButton of="new-key".into() what="key".into() />
            };
            ("status", Tone::Active, Shape::KEY, words.into_any())
        }
    };
    view! {
        <div class="notice" role=role>
            <Callout tone shape>{words}</Callout>
        </div>
    }
}
