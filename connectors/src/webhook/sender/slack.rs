use postroom::ingress::Content;

use super::Received;
use super::request::{Request, required};
use crate::name;
use crate::webhook::json;
use crate::webhook::refusal::Refusal;
use crate::webhook::signature::{Keys, check_timestamp};

/// These describe the installation that Slack chose for one attempt, and not the event.
const VOLATILE: &[&str] = &["authed_teams", "authed_users", "authorizations", "event_context", "token"];

pub(super) fn receive(request: &Request, keys: &Keys) -> Result<Received, Refusal> {
    let signature =
        request.credential("x-slack-signature")?.strip_prefix("v0=").and_then(|signature| hex::decode(signature).ok());
    let timestamp = request.credential("x-slack-request-timestamp")?;
    keys.verify(&[b"v0:", timestamp.as_bytes(), b":", &request.body], signature)?;
    check_timestamp(timestamp, request.now)?;

    let body = request.object()?;
    let member = |name| required(json::member(&body, name), &format!("the body's `{name}`"));
    let (id, event_type) = match member("type")?.as_str() {
        "url_verification" => return member("challenge").map(Received::Challenge),
        "event_callback" => {
            let event_type = json::field(&request.body, "/event/type");
            let event_type = required(event_type, "the body's `event.type`")?;
            (member("event_id")?, event_type)
        }
        // Notices such as `app_rate_limited` have no id.
        notice => (name::hashed(&request.body), notice.to_owned()),
    };
    Ok(Received::Messages(vec![Content {
        fingerprint: Some(json::fingerprint(body, VOLATILE)),
        ..request.content(&id, &event_type, &[])
    }]))
}
