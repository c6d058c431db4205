//! The schema: installing it, upgrading it, and checking that this build can run on it.

mod files;
mod installed;
mod isolation;
mod migration;
mod progress;
mod script;
mod step;
mod upgrade;
mod watcher;

pub(crate) use installed::{Installed, check, ready, version_check};
pub use migration::Migration;
pub use progress::MigrationProgress;
