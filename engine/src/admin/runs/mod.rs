//! Recovery runs: one action over a frozen set of messages. Workers advance them.

mod advance;
mod model;
mod preview;
mod read;
mod steer;

pub(crate) use advance::advance_runs;
pub use model::{ItemStatus, Run, RunAction, RunItem, RunRequest, RunState, RunTotals};
