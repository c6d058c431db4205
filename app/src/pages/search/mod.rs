//! "Did you get event X?"

mod payloads;

use leptos::prelude::*;
use postroom::admin::{Role, Search};

pub use payloads::in_payloads;

use crate::frame::Page;
use crate::kit::{Empty, Heading, MessageTable, Shape, Time, words};
use crate::request::{Problem, Visit};

/// Looks in every tenant that the operator may see, whichever one is chosen.
pub async fn by_id(visit: Visit) -> Result<Page, Problem> {
    visit.url.allow_only(&["q"])?;
    let sought = visit.url.text("q").unwrap_or_default().trim().to_owned();
    let found = match sought.as_str() {
        "" => None,
        text => Some(visit.admin.search(text).await?),
    };
    Ok(Page::new("Search", move || {
        let deeper = visit.may_somewhere(Role::Operator).then(|| {
            let url = visit.link("/search/payloads").with("text", &sought);
            view! { <a class="button" href=url>"Search inside payloads"</a> }
        });
        let (note, content) = match found {
            None => (String::new(), invitation()),
            Some(found) if found.items.is_empty() => (String::new(), no_record(sought, &found)),
            Some(found) => {
                let count = words::counted(found.items.len() as i64, "message");
                let note = if found.more {
                    format!("The first {count} for {sought}")
                } else {
                    format!("{count} for {sought}")
                };
                (note, view! { <MessageTable rows=found.items kind=None show_tenant=true requeue=true /> }.into_any())
            }
        };
        view! { <Heading title="Search" note>{deeper}</Heading> {content} }
    }))
}

fn invitation() -> AnyView {
    view! {
        <Empty shape=Shape::SEARCH title="Paste an id into the field above">
            <p>"The sender's id, a receipt or event id, a correlation id or an ordering key."</p>
        </Empty>
    }
    .into_any()
}

fn no_record(sought: String, found: &Search) -> AnyView {
    let reach = match found.records_since {
        Some(at) => view! { "Records go back to " <Time at full=true /> "." }.into_any(),
        None => "There are no records at all yet.".into_any(),
    };
    view! {
        <Empty shape=Shape::SEARCH title="No record">
            <p>
                "No message in the tenants that you may see has " <code>{sought}</code>
                " as its sender's id, own id, correlation id or ordering key."
            </p>
            <p>{reach}</p>
        </Empty>
    }
    .into_any()
}
