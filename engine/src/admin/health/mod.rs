//! The checks of `postroom doctor`, and the state of the whole installation.

mod acceptance;
mod check;
mod report;

pub use acceptance::Acceptance;
pub use check::{Check, Topic};
pub use report::{Health, LiveWorker, OldTransaction, TableSize};
