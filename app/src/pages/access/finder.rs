//! Keeps a list short. There may be a key for each tenant, and with single sign-on a company's whole staff.

use leptos::prelude::*;

use crate::kit::words;
use crate::request::Visit;

const ROWS: usize = 50;

pub struct Found<T> {
    pub items: Vec<T>,
    /// The field to search in, if the list needs one.
    pub field: AnyView,
    /// What was left out.
    pub remark: AnyView,
}

/// The first items whose `text` holds what the address has under `parameter`.
pub fn find<T>(mut items: Vec<T>, parameter: &'static str, label: &'static str, text: fn(&T) -> String) -> Found<T> {
    let sought = Visit::current().url.text(parameter).map(|sought| sought.trim().to_lowercase());
    let needed = items.len() > ROWS || sought.is_some();
    items.retain(|item| sought.as_ref().is_none_or(|sought| text(item).to_lowercase().contains(sought)));
    let remark = match items.len() {
        0 if sought.is_some() => Some("No match.".to_owned()),
        count if count > ROWS => {
            Some(format!("And {} more. Search to find them.", words::number((count - ROWS) as i64)))
        }
        _ => None,
    };
    items.truncate(ROWS);
    let field = needed.then(|| {
        view! {
            <form action="/access">
                <input name=parameter type="search" value=sought aria-label=label placeholder=label />
            </form>
        }
    });
    let remark = remark.map(|remark| view! { <p class="remark">{remark}</p> });
    Found { items, field: field.into_any(), remark: remark.into_any() }
}
