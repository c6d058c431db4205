use axum::http::StatusCode;

/// Why a request was not stored. The detail goes to the sender, and never quotes the request.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("the `{0}` header is missing or malformed")]
    Unsigned(&'static str),
    #[error("the request matches none of this source's secrets")]
    BadSignature,
    #[error("the signed timestamp is more than five minutes from now")]
    StaleTimestamp,
    #[error("{0}")]
    Malformed(String),
    #[error("the request has more than {0} {1}")]
    TooLarge(usize, &'static str),
    #[error("the body did not arrive in time")]
    SlowBody,
    #[error("the tenant's backlog is full; try again later")]
    BacklogFull,
    #[error("too many requests are in flight; try again later")]
    Overloaded,
    #[error("the delivery could not be stored; try again later")]
    Unavailable,
}

impl Refusal {
    pub fn malformed(problem: impl Into<String>) -> Self {
        Self::Malformed(problem.into())
    }

    /// The name that it is counted under.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unsigned(_) => "unsigned",
            Self::BadSignature => "bad_signature",
            Self::StaleTimestamp => "stale_timestamp",
            Self::Malformed(_) => "malformed",
            Self::TooLarge(..) => "too_large",
            Self::SlowBody => "slow_body",
            Self::BacklogFull => "backlog_full",
            Self::Overloaded => "overloaded",
            Self::Unavailable => "unavailable",
        }
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Unsigned(_) | Self::BadSignature | Self::StaleTimestamp => StatusCode::UNAUTHORIZED,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge(..) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::SlowBody => StatusCode::REQUEST_TIMEOUT,
            Self::BacklogFull => StatusCode::TOO_MANY_REQUESTS,
            Self::Overloaded | Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub fn retry_after_seconds(&self) -> Option<u32> {
        match self {
            Self::Overloaded => Some(1),
            Self::Unavailable => Some(5),
            Self::BacklogFull => Some(30),
            _ => None,
        }
    }
}

impl From<postroom::Error> for Refusal {
    fn from(error: postroom::Error) -> Self {
        use postroom::Error;

        match error {
            Error::Invalid { .. } => Self::Malformed(error.to_string()),
            Error::TooLarge { limit, .. } => Self::TooLarge(limit, "bytes"),
            Error::BacklogFull => Self::BacklogFull,
            Error::Overloaded => Self::Overloaded,
            error => {
                tracing::warn!(%error, "could not store a webhook");
                Self::Unavailable
            }
        }
    }
}
