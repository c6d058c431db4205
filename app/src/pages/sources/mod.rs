//! The tenants' own webhook sources.

mod list;
mod one;

use leptos::prelude::*;
use postroom::admin::TenantSource;

use crate::kit::{Badge, Field, Shape, Tone};
pub use list::list;
pub use one::one;

/// Anyone who knows the address can cause a refusal, so this says only what came last.
fn is_refusing(source: &TenantSource) -> bool {
    source.last_refused_at > source.last_delivery_at
}

fn status(source: &TenantSource) -> AnyView {
    let (tone, shape, label) = if source.url.is_none() {
        (Tone::Warning, Shape::BARRED, "Template retired")
    } else if !source.has_secret {
        (Tone::Warning, Shape::KEY, "Needs its secret")
    } else if is_refusing(source) {
        (Tone::Warning, Shape::ALERT, "Last request refused")
    } else if source.last_delivery_at.is_some() {
        (Tone::Active, Shape::CHECK, "Last request taken")
    } else {
        (Tone::Plain, Shape::CLOCK, "No delivery yet")
    };
    view! { <Badge text=label tone shape /> }.into_any()
}

/// It is not a password field, or a password manager would offer to save it as the operator's own.
#[component]
fn SecretField(hint: &'static str, #[prop(optional)] required: bool) -> impl IntoView {
    view! {
        <Field label="Secret" hint>
            <input name="secret" autocomplete="off" spellcheck="false" required=required />
        </Field>
    }
}
