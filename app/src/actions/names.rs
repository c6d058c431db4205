//! Renaming and retiring consumers and sources.

use leptos::prelude::*;

use super::{By, Done};
use crate::kit::words;
use crate::request::{Problem, Visit, parse_field};

#[server(prefix = "/actions", endpoint = "rename", protocol = By<Visit>)]
pub async fn rename(what: String, name: String, to: String, reason: String) -> Result<Done, Problem> {
    let to = to.trim();
    let renamed = Visit::current().admin.rename(parse_field("what", &what)?, &name, to, Some(&reason)).await;
    let former = renamed.map_err(|error| match error {
        postroom::Error::Invalid { field, problem } if field == "to" => Problem::invalid("new_name", &problem),
        other => other.into(),
    })?;
    Ok(Done::saying(format!("The {} {name} is now {to}. Change its name in your configuration too.", former.what)))
}

#[server(prefix = "/actions", endpoint = "retire", protocol = By<Visit>)]
pub async fn retire(what: String, name: String, reason: String) -> Result<Done, Problem> {
    let retired = Visit::current().admin.retire(parse_field("what", &what)?, &name, Some(&reason)).await?;
    Ok(Done::saying(match retired.unfinished {
        0 => format!("Retired {name}."),
        count => format!("Retired {name}. It still has {}.", words::counted(count, "unfinished message")),
    }))
}
