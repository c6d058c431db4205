//! Recovery runs: one action over a frozen set of messages. Workers advance them.

mod model;
mod preview;
mod read;
mod steer;

pub use model::{ItemStatus, Run, RunAction, RunItem, RunRequest, RunState, RunTotals};
