use postroom::ingress::Content;

use super::request::{Request, required};
use crate::http::Problem;
use crate::webhook::signature::{Keys, check_timestamp};
use crate::webhook::{json, refusal};

const SIGNATURE: &str = "stripe-signature";

/// Counts down as Stripe's other endpoints answer, so a retry may differ in it.
const VOLATILE: &[&str] = &["pending_webhooks"];

pub(super) fn authenticate(request: &Request, keys: &Keys) -> Result<(), Problem> {
    let header = request.credential(SIGNATURE)?;
    let values = |prefix| {
        let items = header.split(',');
        items.filter_map(move |item| item.trim().strip_prefix(prefix))
    };
    let timestamp = values("t=").next().ok_or_else(|| refusal::unsigned(SIGNATURE))?;
    let signatures = values("v1=").filter_map(|signature| hex::decode(signature).ok());
    keys.verify(&[timestamp.as_bytes(), b".", &request.body], signatures)?;
    check_timestamp(timestamp, request.now)
}

pub(super) fn read(request: &Request) -> Result<Content, Problem> {
    let event = request.object()?;
    let id = required(json::member(&event, "id"), "the body's `id`")?;
    let event_type = required(json::member(&event, "type"), "the body's `type`")?;
    Ok(Content { fingerprint: Some(json::fingerprint(event, VOLATILE)), ..request.content(&id, &event_type, &[]) })
}

/// A thin event has no `account`. Its `context` is a path of accounts, which ends in the one that the event is about.
pub(super) fn account(body: &[u8]) -> Option<String> {
    let event = json::object(body)?;
    let in_context = || Some(json::member(&event, "context")?.rsplit('/').next()?.to_owned());
    json::member(&event, "account").or_else(in_context)
}
