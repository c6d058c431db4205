//! Copying text from the page.

use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;
use web_sys::Element;

use super::dom;

/// Copies an element's text exactly as shown. Nothing is parsed, so no digit can change.
#[island]
pub fn CopyButton(
    /// The id of the element.
    of: String,
    /// What that is, such as "payload".
    what: String,
) -> impl IntoView {
    let label = RwSignal::new("Copy");
    let copy = move |_| {
        let Some(source) = dom::one::<Element>(&format!("#{of}")) else { return };
        spawn_local(async move {
            label.set(if write(&source).await { "Copied" } else { "Selected" });
            set_timeout(move || label.set("Copy"), Duration::from_secs(2));
        });
    };
    view! {
        <button class="button small copy" type="button" on:click=copy>
            <span aria-live="polite">{move || format!("{} {what}", label.get())}</span>
        </button>
    }
}

/// Over plain HTTP there is no clipboard; the text is then selected, for the operator to copy.
async fn write(source: &Element) -> bool {
    if window().is_secure_context() {
        let text = source.text_content().unwrap_or_default();
        let written = window().navigator().clipboard().write_text(&text);
        if JsFuture::from(written).await.is_ok() {
            return true;
        }
    }
    if let Ok(Some(selection)) = window().get_selection() {
        _ = selection.select_all_children(source);
    }
    false
}
