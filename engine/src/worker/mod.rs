//! The worker: a dispatcher and a set of slots for each queue, and the upkeep that all queues share.

mod attempt;
mod builder;
mod claims;
mod dispatcher;
mod failure;
mod lanes;
mod leased;
mod policy;
mod retention;
mod running;
mod service;
mod settle;
mod slot;
mod upkeep;

pub(crate) use attempt::{Attempt, Ending, Interrupted};
pub use builder::Worker;
pub use failure::Failure;
pub(crate) use leased::{Held, Leased};
pub use policy::Policy;
pub use retention::Retention;
pub use running::RunningWorker;
