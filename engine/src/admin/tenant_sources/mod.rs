//! Webhook sources that belong to one tenant, and are made while the server runs.

mod actions;
mod read;

pub use actions::{IssuedSource, NewSource, SourceRotation};
pub use read::{SourceTemplate, TenantSource};
