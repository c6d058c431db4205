//! The keyboard.

use leptos::ev;
use leptos::prelude::*;
use web_sys::{Element, HtmlDialogElement, HtmlElement, HtmlInputElement, KeyboardEvent};

use super::dom;

const TEXT_FIELDS: &str = "input:not([type=checkbox]), textarea, select";

/// The key code that every key reports while an input method holds it.
const COMPOSING: u32 = 229;

/// Listens for the keys, and enables the button that lists them once they work.
#[island]
pub fn Shortcuts() -> impl IntoView {
    let listening = RwSignal::new(false);
    Effect::new(move || {
        // Closing a message returns to its row by the URL's fragment.
        if let Some(row) = dom::one::<Element>("[data-row]:target") {
            put_cursor(&row);
        }
        _ = window_event_listener(ev::keydown, |event| {
            if respond(&event).is_some() {
                event.prevent_default();
            }
        });
        listening.set(true);
    });
    view! {
        <button
            class="rail-button keys"
            type="button"
            command="show-modal"
            commandfor="shortcuts"
            disabled=move || !listening.get()
        >
            "Keyboard"
            <kbd>"?"</kbd>
        </button>
    }
}

/// Returns `None` where the key is left to the browser.
fn respond(event: &KeyboardEvent) -> Option<()> {
    let modified = event.ctrl_key() || event.meta_key() || event.alt_key();
    let composing = event.is_composing() || event.key_code() == COMPOSING;
    if modified || composing || dom::one::<Element>("dialog[open]").is_some() {
        return None;
    }
    let key = event.key();
    if dom::closest(event, TEXT_FIELDS).is_some() {
        return (key == "Escape").then(|| dom::one::<HtmlElement>(":focus")?.blur().ok())?;
    }
    match key.as_str() {
        "/" => start_search(),
        "?" => dom::one::<HtmlDialogElement>("#shortcuts")?.show_modal().ok(),
        "j" => step(true),
        "k" => step(false),
        "x" => press(dom::within(&cursor()?, "[data-pick]")),
        "Enter" if dom::closest(event, "a, button, summary").is_none() => press(dom::within(&cursor()?, "[data-open]")),
        // A held key would otherwise requeue again on each page that the last one led to.
        "r" if !event.repeat() => press(requeue_button()),
        "Escape" => press(dom::one(".selection:not([hidden]) [type=reset]").or(dom::one("[data-close]"))),
        _ => None,
    }
}

/// Ticked rows come before the row under the cursor.
fn requeue_button() -> Option<HtmlElement> {
    match cursor() {
        _ if dom::one::<Element>("[data-pick]:checked").is_some() => dom::one(".selection [value=requeue]"),
        Some(row) => dom::within(&row, "[data-requeue]"),
        None => dom::one(".heading [data-requeue]"),
    }
}

/// Selects the last search's text, so that a pasted id replaces it.
fn start_search() -> Option<()> {
    let field: HtmlInputElement = dom::one("#search")?;
    field.select();
    field.focus().ok()
}

fn press(control: Option<HtmlElement>) -> Option<()> {
    control.map(|control| control.click())
}

/// The row with the focus, else the one that `j` and `k` last reached.
fn cursor() -> Option<Element> {
    dom::one("[data-row]:focus-within").or_else(|| dom::one("[data-cursor]"))
}

fn step(down: bool) -> Option<()> {
    let rows: Vec<Element> = dom::all("[data-row]");
    let at = cursor().and_then(|cursor| rows.iter().position(|row| *row == cursor));
    let to = match at {
        None => 0,
        Some(at) if down => at + 1,
        Some(at) => at.saturating_sub(1),
    };
    rows.get(to).map(put_cursor)
}

fn put_cursor(row: &Element) {
    for old in dom::all::<Element>("[data-cursor]") {
        _ = old.remove_attribute("data-cursor");
    }
    _ = row.set_attribute("data-cursor", "");
    // With the focus on the row's link, Enter opens it and a screen reader announces it.
    match dom::within(row, "[data-open]") {
        Some(link) => _ = link.focus(),
        None => {
            _ = dom::one::<HtmlElement>("[data-row] :focus").map(|link| link.blur());
            row.scroll_into_view_with_bool(false);
        }
    }
}
