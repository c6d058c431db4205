use base64::Engine;
use postroom::ingress::Content;

use super::Request;
use crate::label;
use crate::webhook::json;
use crate::webhook::refusal::Refusal;
use crate::webhook::signature::{BASE64, Keys, check_timestamp};

/// A `type` in the body is only a convention.
const UNTYPED: &str = "unknown";

pub(super) fn receive(request: &Request, keys: &Keys) -> Result<Content, Refusal> {
    let header = |name, svix| request.credential(name).or_else(|e| request.header(svix).ok_or(e));
    let signatures = header("webhook-signature", "svix-signature")?
        .split(' ')
        .filter_map(|signature| BASE64.decode(signature.strip_prefix("v1,")?).ok());
    let id = header("webhook-id", "svix-id")?;
    let timestamp = header("webhook-timestamp", "svix-timestamp")?;
    let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", &request.body];
    keys.verify(&signed, signatures)?;
    check_timestamp(timestamp, request.now)?;

    let body = json::object(&request.body).unwrap_or_default();
    let event_type = json::member(&body, "type");
    let event_type = event_type.as_deref().unwrap_or(UNTYPED);
    Ok(Content {
        content_type: request.header("content-type").map(str::to_owned),
        ..request.content(id, event_type, &[label::REPLAY_OF])
    })
}
