//! Actions on one message. Each carries the version that was on screen.

use leptos::prelude::*;
use postroom::{Version, admin};

use super::{By, Done, optional};
use crate::kit::message_name;
use crate::request::{Notice, Problem, Url, Visit, parse_field};

#[server(prefix = "/actions", endpoint = "requeue", protocol = By<Visit>)]
pub async fn requeue(tenant: String, id: String, version: i64) -> Result<Done, Problem> {
    let tenant = Visit::current().for_tenant(&tenant)?;
    let message = tenant.without_errors().get(parse_field("id", &id)?).await?;
    tenant.requeue(message.id, Version(version), None).await?;
    Ok(Done::saying(format!("Requeued {}.", message_name(&message))))
}

#[server(prefix = "/actions", endpoint = "discard", protocol = By<Visit>)]
pub async fn discard(tenant: String, id: String, version: i64, reason: String) -> Result<Done, Problem> {
    let tenant = Visit::current().for_tenant(&tenant)?;
    tenant.discard(parse_field("id", &id)?, Version(version), &reason).await?;
    Ok(Done::saying("You discarded this message."))
}

#[server(prefix = "/actions", endpoint = "replay", protocol = By<Visit>)]
pub async fn replay(
    tenant: String,
    id: String,
    version: i64,
    request_id: String,
    reason: String,
    #[server(default)] to: String,
) -> Result<Done, Problem> {
    let tenant = Visit::current().for_tenant(&tenant)?;
    let replay = admin::Replay::new(Version(version), request_id, reason).to(optional("to", &to)?);
    let replayed = tenant.replay(parse_field("id", &id)?, &replay).await?;
    let said = if replayed.repeated {
        "That form was sent before. This is the replay that it made; there is no second one."
    } else {
        "Replayed. This is the new message."
    };
    Ok(Done::saying(said).at(Url::message(tenant.tenant(), replayed.id)))
}

#[server(prefix = "/actions", endpoint = "rehearse", protocol = By<Visit>)]
pub async fn rehearse(tenant: String, id: String, version: i64) -> Result<Done, Problem> {
    let tenant = Visit::current().for_tenant(&tenant)?;
    let rehearsal = tenant.rehearse(parse_field("id", &id)?, Version(version), None).await?;
    Ok(Done { notice: Some(Notice::of_rehearsal(&rehearsal)), to: None })
}
