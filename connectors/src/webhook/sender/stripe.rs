use postroom::ingress::Content;

use super::request::{Request, required};
use crate::webhook::json;
use crate::webhook::refusal::Refusal;
use crate::webhook::signature::{Keys, check_timestamp};

const SIGNATURE: &str = "stripe-signature";

/// Counts down as Stripe's other endpoints answer, so a retry may differ in it.
const VOLATILE: &[&str] = &["pending_webhooks"];

pub(super) fn receive(request: &Request, keys: &Keys) -> Result<Content, Refusal> {
    let header = request.credential(SIGNATURE)?;
    let values = |prefix| {
        let items = header.split(',');
        items.filter_map(move |item| item.trim().strip_prefix(prefix))
    };
    let timestamp = values("t=").next().ok_or(Refusal::Unsigned(SIGNATURE))?;
    let signatures = values("v1=").filter_map(|signature| hex::decode(signature).ok());
    keys.verify(&[timestamp.as_bytes(), b".", &request.body], signatures)?;
    check_timestamp(timestamp, request.now)?;

    let event = request.object()?;
    let id = required(json::member(&event, "id"), "the body's `id`")?;
    let event_type = required(json::member(&event, "type"), "the body's `type`")?;
    Ok(Content { fingerprint: Some(json::fingerprint(event, VOLATILE)), ..request.content(&id, &event_type, &[]) })
}
