use chrono::DateTime;
use serde::Deserialize;

use crate::http::Problem;
use crate::webhook::refusal;

/// How far a signed timestamp may be from now, either way, in seconds.
const TOLERANCE: u64 = 300;

/// How a sender writes the time of sending.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimestampFormat {
    /// Whole seconds since 1970.
    #[default]
    Seconds,
    /// Whole milliseconds since 1970.
    Milliseconds,
    /// Such as `2026-03-01T09:30:00Z`.
    Rfc3339,
}

impl TimestampFormat {
    /// Call this after the signature is verified, so that the count of stale deliveries means a wrong clock or a
    /// replay, and not a stranger.
    pub(super) fn check(self, text: &str, now: i64) -> Result<(), Problem> {
        // A leading zero could have been moved here from the end of the id.
        let number = || text.parse::<i64>().ok().filter(|number| number.to_string() == text);
        let (seconds, expected) = match self {
            Self::Seconds => (number(), "whole seconds since 1970"),
            Self::Milliseconds => (number().map(|number| number / 1000), "whole milliseconds since 1970"),
            Self::Rfc3339 => (DateTime::parse_from_rfc3339(text).ok().map(|time| time.timestamp()), "RFC 3339"),
        };
        match seconds {
            Some(seconds) if seconds.abs_diff(now) <= TOLERANCE => Ok(()),
            _ => Err(refusal::stale_timestamp(expected)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_is_good_for_five_minutes_either_way() {
        let fresh = |seconds: &str| TimestampFormat::Seconds.check(seconds, 1000).is_ok();

        assert!(fresh("700") && fresh("1300"));
        assert!(!fresh("699") && !fresh("1301"));
        assert!(!fresh(&i64::MIN.to_string()) && !fresh("") && !fresh("1e3") && !fresh("01000"));
    }
}
