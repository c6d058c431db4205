use axum::Json;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use postroom::Error;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

/// An error, in the form of RFC 9457.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`; `code` tells problems of one status apart.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// Stable, for programs.
    code: &'static str,
    /// For people.
    detail: String,
    /// The member of the body, or the parameter, that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<Box<str>>,
    /// What stands in the way of a conflicting or stale request.
    #[serde(flatten)]
    #[schema(ignore)]
    obstacle: Option<Box<Value>>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<String>) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code,
            detail: detail.into(),
            field: None,
            obstacle: None,
        }
    }

    pub fn invalid(field: &str, problem: &str) -> Self {
        Error::invalid(field, problem).into()
    }

    /// From a parser's message, which may start with the parser's own name for the field.
    pub fn unparsable(field: &str, message: &str) -> Self {
        let is_name = |word: &str| word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        Self::invalid(
            field,
            message.split_once(": ").filter(|(word, _)| is_name(word)).map_or(message, |(_, problem)| problem),
        )
    }

    /// From serde's message about a body or a query, and the path at which it arose.
    pub fn unreadable(path: &serde_path_to_error::Path, message: &str) -> Self {
        let named = |prefix| message.strip_prefix(prefix).and_then(|rest| rest.split_once('`'));
        let parent = path.iter().next().map(|_| path.to_string());
        let within = |name: &str| parent.as_ref().map_or(name.into(), |parent| format!("{parent}.{name}"));
        if let Some((name, _)) = named("missing field `") {
            Self::invalid(&within(name), "is required")
        } else if let Some((name, _)) = named("duplicate field `") {
            Self::invalid(&within(name), "is given twice")
        } else if let Some((name, expected)) = named("unknown field `") {
            Self::invalid(parent.as_deref().unwrap_or(name), &format!("is unknown{expected}"))
        } else if let Some(field) = parent {
            Self::unparsable(&field, message)
        } else {
            Self::new(StatusCode::BAD_REQUEST, "invalid", message)
        }
    }

    pub fn has_status(&self, status: StatusCode) -> bool {
        self.status == status.as_u16()
    }

    pub fn in_field(mut self, field: &str) -> Self {
        self.field = Some(field.into());
        self
    }

    /// Adds the members of `obstacle` to the answer.
    pub fn because_of(mut self, obstacle: impl Serialize) -> Self {
        self.obstacle = serde_json::to_value(obstacle).ok().map(Box::new);
        self
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let told = |status, code| Self::new(status, code, error.to_string());
        match &error {
            Error::Invalid { field, .. } => told(StatusCode::BAD_REQUEST, "invalid").in_field(field),
            Error::TooLarge { .. } => told(StatusCode::PAYLOAD_TOO_LARGE, "too_large").in_field("payload"),
            Error::NotFound => told(StatusCode::NOT_FOUND, "not_found"),
            Error::Forbidden(_) => told(StatusCode::FORBIDDEN, "forbidden"),
            Error::Stale(stale) => told(StatusCode::CONFLICT, "stale").because_of(stale),
            Error::Refused(_) => told(StatusCode::CONFLICT, "refused"),
            Error::BacklogFull => told(StatusCode::TOO_MANY_REQUESTS, "backlog_full"),
            Error::Overloaded => told(StatusCode::SERVICE_UNAVAILABLE, "overloaded"),
            Error::Timeout => told(StatusCode::SERVICE_UNAVAILABLE, "timeout"),
            Error::Unavailable(_) => {
                tracing::warn!(%error, "a request found the database unavailable");
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", "the database is unavailable; try again")
            }
            _ => {
                tracing::error!(%error, "a request failed");
                Self::new(
                    StatusCode::INTERNAL_SERVER_ERROR,
                    "internal",
                    "the request failed; the server's log says why",
                )
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], Json(self)).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS => (RETRY_AFTER, "5"),
            StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

/// For where the engine knows an argument by another name than the request does.
pub fn renaming(theirs: &str, ours: &str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid { field, problem } if field == theirs => Error::invalid(ours, problem),
        other => other,
    }
}
