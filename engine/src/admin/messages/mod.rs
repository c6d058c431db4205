//! Finding and reading messages, and acting on one of them.

mod actions;
mod body;
mod lineage;
mod list;
mod search;
pub(super) mod summary;
mod timeline;

pub use actions::{Moved, Replay, Replayed, Stale};
pub use body::Body;
pub use lineage::Relative;
pub use list::Filter;
pub use search::{Found, PayloadSearch, Search};
pub use summary::{Summary, Waiting};
pub use timeline::{Moment, What};
