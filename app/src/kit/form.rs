use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use leptos::prelude::*;
use postroom::access::MIN_PASSWORD_CHARS;

use super::{Icon, Shape};
use crate::request::Url;

/// The hidden fields of a form.
pub type Fields = Vec<(&'static str, String)>;

pub fn fields<const N: usize>(pairs: [(&'static str, &dyn ToString); N]) -> Fields {
    pairs.map(|(name, value)| (name, value.to_string())).into()
}

/// A plain form that posts to a server function, and so works before the wasm has loaded.
#[component]
pub fn Form(
    to: &'static str,
    #[prop(optional)] hidden: Fields,
    #[prop(optional)] class: Option<&'static str>,
    #[prop(optional)] id: Option<&'static str>,
    children: Children,
) -> impl IntoView {
    // Browsers rewrite the line breaks in a field, and a name is compared exactly. A value that has
    // one goes into the address, from where `actions::answer` takes it back.
    let (fragile, hidden): (Fields, Fields) = hidden.into_iter().partition(|(_, value)| value.contains(['\r', '\n']));
    let action = fragile.iter().fold(Url::new(to), |url, (name, value)| url.with(name, value));
    let field = |(name, value)| view! { <input type="hidden" name=name value=value /> };
    view! {
        <form method="post" action=action class=class id=id>
            {hidden.into_iter().map(field).collect_view()}
            {children()}
        </form>
    }
}

#[component]
pub fn Dialog(#[prop(into)] id: String, #[prop(into)] title: String, children: Children) -> impl IntoView {
    let label = title.clone();
    view! {
        <dialog id=id.clone() aria-label=label closedby="any">
            <div class="dialog-head">
                <h2>{title}</h2>
                <button class="button quiet" type="button" command="close" commandfor=id.clone() aria-label="Close">
                    <Icon shape=Shape::CROSS />
                </button>
            </div>
            {children()}
        </dialog>
    }
}

/// An id for a dialog in a live table. It follows what the row is about and not its place, since a
/// poll may update some rows and leave others.
pub fn dialog_id(about: &str) -> String {
    format!("dialog-{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(about))
}

/// The button that opens a dialog.
#[component]
pub fn Opener(
    #[prop(into)] dialog: String,
    #[prop(into)] label: String,
    #[prop(default = "button")] class: &'static str,
) -> impl IntoView {
    view! { <button class=class type="button" command="show-modal" commandfor=dialog>{label}</button> }
}

/// A dialog that asks for what an action needs. `confirm` should state the action's scope.
#[component]
pub fn FormDialog(
    #[prop(into)] id: String,
    #[prop(into)] title: String,
    to: &'static str,
    #[prop(optional)] hidden: Fields,
    #[prop(into)] confirm: String,
    children: Children,
) -> impl IntoView {
    let closes = id.clone();
    view! {
        <Dialog id title>
            <Form to hidden class="stack">
                {children()}
                <div class="dialog-foot">
                    <button class="button" type="button" command="close" commandfor=closes>"Cancel"</button>
                    <button class="button primary">{confirm}</button>
                </div>
            </Form>
        </Dialog>
    }
}

#[component]
pub fn Field(label: &'static str, #[prop(optional, into)] hint: Option<String>, children: Children) -> impl IntoView {
    view! {
        <label class="field">
            <span>{label}</span>
            {children()}
            {hint.map(|hint| view! { <small>{hint}</small> })}
        </label>
    }
}

#[component]
pub fn Reason() -> impl IntoView {
    view! {
        <Field label="Reason">
            <input
                name="reason"
                required
                maxlength="500"
                autocomplete="off"
                placeholder="Kept in the audit trail"
                autofocus
            />
        </Field>
    }
}

#[component]
pub fn Select(
    name: &'static str,
    /// Each option's value and its words.
    options: Vec<(String, String)>,
    #[prop(optional, into)] chosen: String,
    /// For a select that stands in no `Field`.
    #[prop(optional)]
    label: Option<&'static str>,
) -> impl IntoView {
    let option = |(value, words): (String, String)| {
        let selected = value == chosen;
        view! { <option value=value selected=selected>{words}</option> }
    };
    view! { <select name=name aria-label=label>{options.into_iter().map(option).collect_view()}</select> }
}

#[component]
pub fn NewPassword(label: &'static str) -> impl IntoView {
    view! {
        <Field label hint=format!("At least {MIN_PASSWORD_CHARS} characters.")>
            <input name="password" type="password" autocomplete="new-password" minlength=MIN_PASSWORD_CHARS required />
        </Field>
    }
}
