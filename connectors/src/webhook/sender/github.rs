use bytes::Bytes;
use postroom::ingress::Content;

use super::request::{Request, required};
use crate::http::Problem;
use crate::webhook::json;
use crate::webhook::signature::Keys;

const KEPT: &[&str] =
    &["x-github-hook-id", "x-github-hook-installation-target-id", "x-github-hook-installation-target-type"];

pub(super) fn authenticate(request: &Request, keys: &Keys) -> Result<(), Problem> {
    let signature = request
        .credential("x-hub-signature-256")?
        .strip_prefix("sha256=")
        .and_then(|signature| hex::decode(signature).ok());
    keys.verify(&[&request.body], signature)
}

pub(super) fn read(request: &Request) -> Result<Content, Problem> {
    let id = required(request.header("x-github-delivery"), "`X-GitHub-Delivery`")?;
    let event = required(request.header("x-github-event"), "`X-GitHub-Event`")?;
    let body = form_payload(&request.body).unwrap_or_else(|| request.body.clone());
    let event_type = match json::field(&body, "/action") {
        Some(action) => format!("{event}.{action}"),
        None => event.to_owned(),
    };
    Ok(Content { body, ..request.content(id, &event_type, KEPT) })
}

/// The JSON inside a form-encoded delivery. The signed body says which it is, and not the unsigned
/// content type: no JSON text starts with `payload=`.
fn form_payload(body: &[u8]) -> Option<Bytes> {
    let field = body.strip_prefix(b"payload=")?.split(|&byte| byte == b'&').next()?;
    let spaced: Vec<u8> = field.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    Some(percent_encoding::percent_decode(&spaced).collect())
}
