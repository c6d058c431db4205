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
        (Tone::Warning, Shape::BARRED, "Not served")
    } else if !source.has_secret {
        (Tone::Warning, Shape::KEY, "Needs its secret")
    } else if is_refusing(source) {
        (Tone::Warning, Shape::ALERT, "Refused the last")
    } else if source.last_delivery_at.is_some() {
        (Tone::Active, Shape::CHECK, "Receiving")
    } else {
        (Tone::Plain, Shape::CLOCK, "No delivery yet")
    };
    view! { <Badge text=label tone shape /> }.into_any()
}

/// Password managers leave it alone, since it is not a password field.
#[component]
fn SecretField(hint: &'static str, #[prop(optional)] required: bool) -> impl IntoView {
    view! {
        <Field label="Secret" hint>
            <input name="secret" autocomplete="off" spellcheck="false" required=required />
        </Field>
    }
}
