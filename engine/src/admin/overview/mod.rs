//! Totals over many messages: by queue, by tenant, by cause and over time.

mod cause;
pub(super) mod counts;
mod failures;
pub(super) mod held;
mod history;
mod percentiles;
mod tenants;
mod traffic;

pub use cause::{CauseQuery, CauseReport, CauseShare, ExampleError, NewFailures};
pub use counts::{Counts, QueueCounts, Standing};
pub use failures::{FailureGroup, Failures};
pub use held::HeldCount;
pub use history::{Point, Series, Window};
pub use percentiles::{Percentiles, Times};
pub use tenants::{TenantQuery, TenantRow, Tenants};
pub use traffic::{Flow, QueueTraffic, Traffic, TrafficQuery, TrafficStep};
