//! Totals over many messages: by queue, by tenant, by cause and over time.

mod cause;
pub(super) mod counts;
mod failures;
pub(super) mod held;
mod history;
mod tenants;

pub use cause::{CauseQuery, CauseReport, CauseShare, ExampleError, NewFailures};
pub use counts::{Counts, QueueCounts, Standing};
pub use failures::{FailureGroup, Failures};
pub use held::HeldCount;
pub use history::{Point, Series, Window};
pub use tenants::{TenantQuery, TenantRow, Tenants};
