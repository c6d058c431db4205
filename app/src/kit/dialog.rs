use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use leptos::prelude::*;

use super::form::refusal;
use super::{Announcement, Fields, Form, Icon, Shape};

#[component]
pub fn Dialog(
    #[prop(into)] id: String,
    #[prop(into)] title: String,
    #[prop(optional)] open: bool,
    children: Children,
) -> impl IntoView {
    let label = title.clone();
    view! {
        <dialog id=id.clone() aria-label=label closedby="any" open=open>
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
/// After a refusal it is open again, and says why.
#[component]
pub fn FormDialog(
    #[prop(into)] id: String,
    #[prop(into)] title: String,
    to: &'static str,
    #[prop(optional)] hidden: Fields,
    #[prop(into)] confirm: String,
    children: Children,
) -> impl IntoView {
    // The id tells apart two dialogs that would do the same.
    let hidden = [hidden, vec![("dialog", id.clone())]].concat();
    let refusal = refusal(to, &hidden);
    let (closes, open) = (id.clone(), refusal.is_some());
    view! {
        <Dialog id title open>
            <Form to hidden class="stack">
                {refusal.map(|notice| view! { <Announcement notice /> })}
                {children()}
                <div class="dialog-foot">
                    <button class="button" type="button" command="close" commandfor=closes>"Cancel"</button>
                    <button class="button primary">{confirm}</button>
                </div>
            </Form>
        </Dialog>
    }
}
