//! Why a webhook was not stored. The detail goes to the sender, and never quotes the request.

use axum::http::StatusCode;

use crate::http::Problem;

pub(super) const BAD_SIGNATURE: &str = "bad_signature";

pub(super) fn no_such_source() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "not_found", "no webhook source has this address")
}

pub(super) fn unsigned(header: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unsigned", format!("the `{header}` header is missing or malformed"))
}

pub(super) fn bad_signature() -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, BAD_SIGNATURE, "the request matches none of this source's secrets")
}

pub(super) fn stale_timestamp(format: &str) -> Problem {
    let detail = format!("the signed timestamp must be within five minutes of now, in {format}");
    Problem::new(StatusCode::UNAUTHORIZED, "stale_timestamp", detail)
}

/// The name that a refusal is counted under.
pub(super) fn reason(problem: &Problem) -> &'static str {
    match problem.code() {
        "invalid" => "malformed",
        "timeout" | "internal" => "unavailable",
        code => code,
    }
}
