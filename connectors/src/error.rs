use std::fmt::Display;

/// Why a connector cannot start. It never quotes a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong.
    #[error("`{field}` {problem}")]
    Setting { field: String, problem: String },

    /// Names the source or destination that the inner error is about.
    #[error("{role} `{name}`: {error}")]
    Of { role: &'static str, name: String, error: Box<Error> },

    #[error(transparent)]
    Engine(#[from] postroom::Error),
}

impl Error {
    pub(crate) fn setting(field: impl Into<String>, problem: impl Display) -> Self {
        Self::Setting { field: field.into(), problem: problem.to_string() }
    }

    pub(crate) fn of(self, role: &'static str, name: impl Display) -> Self {
        Self::Of { role, name: name.to_string(), error: Box::new(self) }
    }
}

/// An error and its causes on one line. Network clients keep the useful part at the bottom.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
