//! Finding and reading messages, and acting on one of them.

mod actions;
mod body;
mod correction;
pub(super) mod filter;
mod lineage;
mod list;
mod purge;
mod rehearsal;
mod search;
pub(super) mod summary;
mod timeline;

pub use actions::{Moved, Replay, Replayed, Stale};
pub use body::Body;
pub use correction::{Corrected, Correction};
pub use filter::Filter;
pub use lineage::Relative;
pub use purge::Purged;
pub use rehearsal::{Rehearsal, RehearsalOutcome, RowsWritten, WouldStore};
pub use search::{Found, PayloadSearch, Search, UnroutedMatch};
pub use summary::{Summary, Waiting};
pub use timeline::{Moment, What};
