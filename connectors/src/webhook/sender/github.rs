use bytes::Bytes;
use postroom::ingress::Content;

use super::{Request, Scheme};
use crate::http::Problem;

const KEPT: &[&str] =
    &["x-github-hook-id", "x-github-hook-installation-target-id", "x-github-hook-installation-target-type"];

pub(super) fn read(scheme: &Scheme, request: &mut Request) -> Result<Vec<Content>, Problem> {
    if let Some(json) = form_payload(&request.body) {
        request.body = json;
    }
    scheme.events(request, KEPT)
}

/// The JSON inside a form-encoded delivery. The signed body says which it is, and not the unsigned
/// content type: no JSON text starts with `payload=`.
fn form_payload(body: &[u8]) -> Option<Bytes> {
    let field = body.strip_prefix(b"payload=")?.split(|&byte| byte == b'&').next()?;
    let spaced: Vec<u8> = field.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    Some(percent_encoding::percent_decode(&spaced).collect())
}
