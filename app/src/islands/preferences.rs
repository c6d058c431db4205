//! Theme and time zone. Both are cookies, so that the server's first paint is already right.

use js_sys::{Array, Intl, Object, Reflect};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::HtmlDocument;

pub const THEME_COOKIE: &str = "postroom-theme";
pub const ZONE_COOKIE: &str = "postroom-zone";

/// Steps through the system's theme, dark and light.
#[island]
pub fn ThemeToggle(chosen: String) -> impl IntoView {
    let theme = RwSignal::new(chosen);
    let step = move |_| {
        let next = match theme.get_untracked().as_str() {
            "dark" => "light",
            "light" => "system",
            _ => "dark",
        };
        remember(THEME_COOKIE, next);
        if let Some(root) = document().document_element() {
            _ = root.set_attribute("data-theme", next);
        }
        theme.set(next.to_owned());
    };
    view! {
        <button class="rail-button" type="button" on:click=step>
            "Theme"
            <span class="muted">{theme}</span>
        </button>
    }
}

/// Shows times in UTC or in the browser's zone.
#[island]
pub fn ZoneToggle(zone: String) -> impl IntoView {
    let in_utc = zone == "UTC";
    let switch = move |_| {
        let next = if in_utc { browser_zone() } else { None };
        remember(ZONE_COOKIE, next.as_deref().unwrap_or("UTC"));
        _ = window().location().reload();
    };
    let title = if in_utc { "Show times in your own zone" } else { "Show times in UTC" };
    view! {
        <button class="button quiet zone" type="button" title=title on:click=switch>
            <span class="unseen">"Time zone: "</span>
            {zone}
        </button>
    }
}

fn browser_zone() -> Option<String> {
    let options = Intl::DateTimeFormat::new(&Array::new(), &Object::new()).resolved_options();
    Reflect::get(&options, &"timeZone".into()).ok()?.as_string()
}

fn remember(name: &str, value: &str) {
    let cookie = format!("{name}={value}; Path=/; Max-Age=31536000; SameSite=Lax");
    _ = document().unchecked_into::<HtmlDocument>().set_cookie(&cookie);
}
