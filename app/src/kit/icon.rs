use leptos::prelude::*;

/// A line drawing on a 16-unit grid.
#[derive(Clone, Copy)]
pub struct Shape(&'static str);

impl Shape {
    pub const MARK: Self = Self("M2.5 4h11v8.5h-11zM2.5 4.5 8 9l5.5-4.5");
    pub const TENANTS: Self = Self("M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z");
    pub const INBOX: Self = Self("M2 9.5v4h12v-4M8 2v8M5 7l3 3 3-3");
    pub const OUTBOX: Self = Self("M2 9.5v4h12v-4M8 10V2M5 5l3-3 3 3");
    pub const ALERT: Self = Self("M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01");
    pub const BELL: Self = Self("M3 11.5h10L12 9.5v-3a4 4 0 0 0-8 0v3zM6.5 13.7h3");
    pub const AGAIN: Self = Self("M13.5 8a5.5 5.5 0 1 1-1.8-4.1L13.5 5.5M13.5 2v3.5H10");
    pub const AUDIT: Self = Self("M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2");
    pub const HEALTH: Self = Self("M1.5 8.5h3l2-5.5 3 10 2-4.5h3");
    pub const KEY: Self = Self("M5.5 13.5a3 3 0 1 0 0-6 3 3 0 0 0 0 6zM7.7 8.3 13.5 2.5M11.5 4.5l2 2");
    pub const LINK: Self = Self("M6.5 4.5h-2a3.5 3.5 0 0 0 0 7h2M9.5 4.5h2a3.5 3.5 0 0 1 0 7h-2M5.5 8h5");
    pub const SEARCH: Self = Self("M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9zM10.3 10.3 14 14");
    pub const CHECK: Self = Self("m3.5 8.5 3 3 6-7");
    pub const CROSS: Self = Self("m4.5 4.5 7 7M11.5 4.5l-7 7");
    pub const PAUSE: Self = Self("M5.5 3.5v9M10.5 3.5v9");
    pub const PLAY: Self = Self("M5 3.5v9L12.5 8z");
    pub const CLOCK: Self = Self("M8 13.5a5.5 5.5 0 1 0 0-11 5.5 5.5 0 0 0 0 11zM8 5v3l2 1.5");
    pub const BARRED: Self = Self("M8 13.5a5.5 5.5 0 1 0 0-11 5.5 5.5 0 0 0 0 11zM4.2 11.8l7.6-7.6");
    pub const COPIES: Self = Self("M5.5 5.5h8v8h-8zM2.5 10.5v-8h8");
    pub const PERSON: Self =
        Self("M8 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5zM3 13.5c.5-2.3 2.5-3.5 5-3.5s4.5 1.2 5 3.5");
    pub const DOWN: Self = Self("m4.5 6.5 3.5 3.5 3.5-3.5");
    pub const UP: Self = Self("M8 13V3M4 7l4-4 4 4");
    pub const DATABASE: Self = Self("M3 4c0-2.4 10-2.4 10 0S3 6.4 3 4v8c0 2.4 10 2.4 10 0V4M3 8c0 2.4 10 2.4 10 0");
}

/// Always decoration: a word stands beside it.
#[component]
pub fn Icon(shape: Shape) -> impl IntoView {
    view! {
        <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
            <path d=shape.0></path>
        </svg>
    }
}
