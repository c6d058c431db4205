use std::error::Error as StdError;
use std::fmt;
use std::time::Duration;

use crate::error::{code, server_error};

/// Why an attempt failed, and what should happen next. `?` turns any error into one that is retried.
///
/// ```
/// use std::time::Duration;
/// use postroom::Failure;
///
/// let declined = Failure::permanent("the card was declined");
/// let throttled = Failure::retry("the bank answered 429").after(Duration::from_secs(30)).cause("bank throttles");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub(super) error: String,
    pub(super) permanent: bool,
    pub(super) retry_after: Option<Duration>,
    pub(super) cause: Option<String>,
}

impl Failure {
    /// Try again after the backoff, while attempts remain.
    pub fn retry(error: impl fmt::Display) -> Self {
        Self { error: storable(error), permanent: false, retry_after: None, cause: None }
    }

    /// No retry can help, so the message goes DEAD at once.
    pub fn permanent(error: impl fmt::Display) -> Self {
        Self { permanent: true, ..Self::retry(error) }
    }

    /// Waits this long, up to 30 days, in place of the backoff. The attempt still counts.
    pub fn after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// The heading under which the console groups this failure. Viewers see it, so keep data out of it.
    /// The default is the error's first line without its numbers, ids and quoted values.
    pub fn cause(mut self, cause: impl fmt::Display) -> Self {
        self.cause = Some(storable(cause));
        self
    }

    /// Whether the message goes DEAD at once.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }

    /// The wait that was asked for with [`after`](Self::after).
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Keeps PostgreSQL's own words, and honours `postroom.give_up` and `postroom.retry_after`.
    fn from_database(error: &sqlx::Error) -> Option<Self> {
        let server = server_error(error)?;
        let text = [Some(server.message()), server.detail(), server.r#where()].into_iter().flatten();
        let failure = Self::retry(text.collect::<Vec<_>>().join("\n"));
        Some(match server.code() {
            code::GIVE_UP => Self { permanent: true, ..failure },
            code::RETRY_AFTER => {
                let seconds = server.hint().and_then(|hint| hint.parse().ok());
                Self { retry_after: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()), ..failure }
            }
            _ => failure,
        })
    }
}

/// Text that can be neither too long to store nor unstorable, or the failure itself would be lost.
fn storable(text: impl fmt::Display) -> String {
    text.to_string().chars().take(8000).map(|c| if c == '\0' { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error: Box<dyn StdError> = error.into();
        let database = match error.downcast_ref() {
            Some(crate::Error::Database(database)) => Some(database),
            _ => error.downcast_ref::<sqlx::Error>(),
        };
        if let Some(failure) = database.and_then(Self::from_database) {
            return failure;
        }

        let mut text = error.to_string();
        for source in std::iter::successors(error.source(), |&error| error.source()) {
            let source = source.to_string();
            // Many errors quote their source already.
            if !text.contains(&source) {
                text = format!("{text}: {source}");
            }
        }
        Self::retry(text)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.error)
    }
}
