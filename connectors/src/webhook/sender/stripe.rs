use crate::webhook::json;

/// A thin event has no `account`. Its `context` is a path of accounts, which ends in the one that the event is about.
pub(super) fn account(body: &[u8]) -> Option<String> {
    let event = json::object(body)?;
    let in_context = || Some(json::member(&event, "context")?.rsplit('/').next()?.to_owned());
    json::member(&event, "account").or_else(in_context)
}
