//! Totals over many messages: by queue, by tenant, by cause and over time.

pub(super) mod counts;
mod failures;
pub(super) mod held;
mod history;
mod tenants;

pub use counts::{Counts, QueueCounts};
pub use failures::FailureGroup;
pub use held::HeldCount;
pub use history::{Point, Series, Window};
pub use tenants::{TenantQuery, TenantRow, Tenants};
