use postroom::ingress::Content;

use super::Received;
use super::request::{Request, required};
use crate::http::Problem;
use crate::name;
use crate::webhook::json;

/// These describe the installation that Slack chose for one attempt, and not the event.
const VOLATILE: &[&str] = &["authed_teams", "authed_users", "authorizations", "event_context", "token"];

pub(super) fn read(request: &Request) -> Result<Received, Problem> {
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

/// The workspace that installed the app. In a shared channel, `team_id` can name the other organisation.
pub(super) fn account(body: &[u8]) -> Option<String> {
    let event = json::object(body)?;
    let is_shared = json::flag(&event, "is_ext_shared_channel");
    let installation = |name: &str| json::field(json::bytes(event.get("authorizations")?), &format!("/0/{name}"));
    match (installation("team_id"), installation("enterprise_id")) {
        (Some(workspace), _) => Some(workspace),
        // An installation for a whole organisation names no workspace.
        (None, Some(organisation)) if is_shared != Some(false) => Some(organisation),
        _ => json::member(&event, "team_id").filter(|_| is_shared != Some(true)),
    }
}
