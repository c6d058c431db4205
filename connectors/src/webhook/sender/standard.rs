use base64::Engine;
use postroom::ingress::Content;

use super::Request;
use crate::http::Problem;
use crate::label;
use crate::webhook::json;
use crate::webhook::signature::{BASE64, Keys, check_timestamp};

/// A `type` in the body is only a convention.
const UNTYPED: &str = "unknown";

fn header<'a>(request: &'a Request, name: &'static str, svix: &str) -> Result<&'a str, Problem> {
    request.credential(name).or_else(|refusal| request.header(svix).ok_or(refusal))
}

fn id(request: &Request) -> Result<&str, Problem> {
    header(request, "webhook-id", "svix-id")
}

pub(super) fn authenticate(request: &Request, keys: &Keys) -> Result<(), Problem> {
    let signatures = header(request, "webhook-signature", "svix-signature")?
        .split(' ')
        .filter_map(|signature| BASE64.decode(signature.strip_prefix("v1,")?).ok());
    let id = id(request)?;
    let timestamp = header(request, "webhook-timestamp", "svix-timestamp")?;
    let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", &request.body];
    keys.verify(&signed, signatures)?;
    check_timestamp(timestamp, request.now)
}

pub(super) fn read(request: &Request) -> Result<Content, Problem> {
    let body = json::object(&request.body).unwrap_or_default();
    let event_type = json::member(&body, "type");
    let event_type = event_type.as_deref().unwrap_or(UNTYPED);
    Ok(Content {
        content_type: request.header("content-type").map(str::to_owned),
        ..request.content(id(request)?, event_type, &[label::REPLAY_OF])
    })
}
