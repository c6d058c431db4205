//! Who did what, and why.

mod entries;
mod export;

pub use entries::{AuditEntry, AuditFilter};
pub use export::Format;
