use leptos::prelude::*;
use postroom::admin::{Pause, QueueCounts, Role};

use crate::request::{Problem, Url, Visit};

/// A page whose data is loaded. Its view is made later, where the render's context exists.
pub struct Page {
    pub(super) title: String,
    /// The rail's entry to mark, if not the one of the page's own path.
    pub(super) section: Option<String>,
    /// Seconds between polls, if it is live.
    pub(super) every: Option<u32>,
    pub(super) polled_at: Option<Url>,
    pub(super) dead: Option<i64>,
    pub(super) pauses: Option<Vec<Pause>>,
    pub(super) view: Box<dyn FnOnce() -> AnyView + Send>,
}

impl Page {
    pub fn new<V: IntoView + 'static>(title: impl Into<String>, view: impl FnOnce() -> V + Send + 'static) -> Self {
        Self {
            title: title.into(),
            section: None,
            every: None,
            polled_at: None,
            dead: None,
            pauses: None,
            view: Box::new(|| view().into_any()),
        }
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

    /// The rail's count of DEAD messages, from a page that has read it anyway.
    pub fn with_dead(self, dead: i64) -> Self {
        Self { dead: Some(dead), ..self }
    }

    /// The banners' pauses, from a page that has read them anyway.
    pub fn with_pauses(self, pauses: Vec<Pause>) -> Self {
        Self { pauses: Some(pauses), ..self }
    }

    /// Reads whatever the frame shows and the page has not supplied.
    pub async fn framed(mut self, visit: &Visit) -> Result<Self, Problem> {
        // Someone who holds no role may read neither, but still has an Account page.
        if !visit.may_somewhere(Role::Viewer) {
            return Ok(self);
        }
        if self.dead.is_none() {
            self.dead = Some(dead_in(&visit.counts().await?));
        }
        if self.pauses.is_none() {
            self.pauses = Some(visit.pauses().await?);
        }
        Ok(self)
    }
}

pub fn dead_in(queues: &[QueueCounts]) -> i64 {
    queues.iter().map(|queue| queue.counts.dead).sum()
}
