//! Waiting for what should happen, and reading errors.

use std::time::Duration;

use super::Result;

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Whether the longer forms of the tests were asked for.
pub fn full() -> bool {
    std::env::var_os("POSTROOM_TEST_FULL").is_some()
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let wait = async {
        while !holds().await? {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| anyhow::bail!("gave up waiting until {what}"))
}

pub fn sqlstate<T>(result: sqlx::Result<T>) -> String {
    match result {
        Ok(_) => "no error".into(),
        Err(error) => error.as_database_error().and_then(|error| error.code()).map_or(error.to_string(), Into::into),
    }
}

/// The field that an `Invalid` error names.
pub fn field_of<T>(result: postroom::Result<T>) -> String {
    match result {
        Err(postroom::Error::Invalid { field, .. }) => field,
        Err(other) => format!("another error: {other}"),
        Ok(_) => "no error".into(),
    }
}

/// The text of a `Refused`, `Forbidden` or `Setup` error.
pub fn refusal<T>(result: postroom::Result<T>) -> String {
    use postroom::Error::{Forbidden, Refused, Setup};
    match result {
        Err(Refused(text) | Forbidden(text) | Setup(text)) => text,
        Err(other) => panic!("expected a refusal, and got: {other}"),
        Ok(_) => panic!("expected a refusal, and it succeeded"),
    }
}

/// Asserts that it failed on the constraint that `World::break_audit` adds, and for no earlier reason.
#[track_caller]
pub fn assert_unaudited<T>(result: postroom::Result<T>) {
    assert_says(format!("{:?}", result.err()), "audit_is_broken");
}

#[track_caller]
pub fn assert_says(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{:?} does not contain {part:?}", text.as_ref());
}
