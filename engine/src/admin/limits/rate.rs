use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

const MAX_COUNT: u32 = 1_000_000;
/// Each period's seconds and its names. The first name is the one that is shown.
const PERIODS: [(u32, &[&str]); 3] =
    [(1, &["s", "sec", "second"]), (60, &["m", "min", "minute"]), (3600, &["h", "hour"])];

/// How many attempts may start in a second, a minute or an hour. It is written as `10/s`, `600/m` or `1000/h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Rate {
    pub(super) count: u32,
    pub(super) seconds: u32,
}

impl FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let rate = text.split_once('/').and_then(|(count, period)| {
            let count = count.trim().parse().ok().filter(|count| (1..=MAX_COUNT).contains(count))?;
            let (seconds, _) =
                PERIODS.into_iter().find(|(_, names)| names.contains(&&*period.trim().to_lowercase()))?;
            Some(Self { count, seconds })
        });
        rate.ok_or_else(|| {
            Error::invalid(
                "rate",
                format!("must be like 10/s, 600/m or 1000/h, with a whole number from 1 to {MAX_COUNT}"),
            )
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, names) = PERIODS.into_iter().find(|(seconds, _)| *seconds == self.seconds).ok_or(fmt::Error)?;
        write!(f, "{}/{}", self.count, names[0])
    }
}

impl TryFrom<String> for Rate {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        rate.to_string()
    }
}
