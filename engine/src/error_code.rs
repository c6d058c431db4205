//! How an [`Error`] is told to someone outside the process. The API, webhooks and the console all follow it.

use crate::Error;

/// The kind of an error, as a client sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum ErrorCode {
    Invalid,
    TooLarge,
    NotFound,
    Forbidden,
    Stale,
    Refused,
    BacklogFull,
    Erased,
    Overloaded,
    Timeout,
    Unavailable,
    Internal,
}

impl ErrorCode {
    /// The `code` of an HTTP answer.
    pub fn as_str(self) -> &'static str {
        self.answer().1
    }

    pub fn http_status(self) -> u16 {
        self.answer().0
    }

    /// The `Retry-After` that goes with a status, in seconds.
    pub fn retry_after(http_status: u16) -> Option<u64> {
        match http_status {
            429 => Some(5),
            503 => Some(1),
            _ => None,
        }
    }

    fn answer(self) -> (u16, &'static str) {
        match self {
            Self::Invalid => (400, "invalid"),
            Self::Forbidden => (403, "forbidden"),
            Self::Erased => (403, "erased"),
            Self::NotFound => (404, "not_found"),
            Self::Stale => (409, "stale"),
            Self::Refused => (409, "refused"),
            Self::TooLarge => (413, "too_large"),
            Self::BacklogFull => (429, "backlog_full"),
            Self::Internal => (500, "internal"),
            Self::Overloaded => (503, "overloaded"),
            Self::Timeout => (503, "timeout"),
            Self::Unavailable => (503, "unavailable"),
        }
    }
}

impl Error {
    /// Gives the code, and a text that is safe to send to a client. A text that is not goes to the log.
    #[doc(hidden)]
    pub fn report(&self) -> (ErrorCode, String) {
        let code = match self {
            Self::Invalid { .. } => ErrorCode::Invalid,
            Self::TooLarge { .. } => ErrorCode::TooLarge,
            Self::NotFound => ErrorCode::NotFound,
            Self::Forbidden(_) => ErrorCode::Forbidden,
            Self::Stale(_) => ErrorCode::Stale,
            Self::Refused(_) => ErrorCode::Refused,
            Self::BacklogFull => ErrorCode::BacklogFull,
            Self::Erased => ErrorCode::Erased,
            Self::Overloaded => ErrorCode::Overloaded,
            Self::Timeout => ErrorCode::Timeout,
            Self::Unavailable(_) => {
                tracing::warn!(error = %self, "a request found the database unavailable");
                return (ErrorCode::Unavailable, "the database is unavailable; try again".into());
            }
            Self::Setup(_) | Self::Database(_) => {
                tracing::error!(error = %self, "a request failed");
                return (ErrorCode::Internal, "the request failed; the server's log says why".into());
            }
        };
        (code, self.to_string())
    }
}
