//! What operators see and do. The console, the HTTP API and the command line all come through here.
//!
//! Each call checks the [`Principal`]'s grants, and then runs as a restricted database role whose
//! policies confine it to the same tenants. A tenant that the principal cannot see, and any id in it,
//! is [`NotFound`](crate::Error::NotFound).
//!
//! ```no_run
//! use postroom::admin::{Channel, Filter, Paging, Principal};
//! use postroom::{Kind, State};
//!
//! # async fn example(postroom: postroom::Postroom) -> postroom::Result<()> {
//! let admin = postroom.admin(Principal::trusted("nightly job", Channel::Library));
//! let acme = admin.for_tenant(&"acme".parse()?)?;
//! let dead = Filter { state: Some(State::Dead), ..Filter::new(Kind::Receipt) };
//! for receipt in acme.list(&dead, Paging::default()).await?.items {
//!     acme.requeue(receipt.id, receipt.version, Some("the bank is back")).await?;
//! }
//! # Ok(()) }
//! ```

mod actions;
mod audit;
mod body;
mod check;
mod counts;
mod export;
mod failures;
mod health;
mod history;
mod lineage;
mod list;
mod page;
mod pause;
mod principal;
mod run;
mod runs;
mod scope;
mod search;
mod summary;
mod tenants;
mod timeline;

pub use actions::{Moved, Replay, Replayed, Stale};
pub use audit::{AuditEntry, AuditFilter};
pub use body::Body;
pub use check::{Check, Topic};
pub use counts::{Counts, QueueCounts};
pub use export::Format;
pub use failures::FailureGroup;
pub use health::{Health, LiveWorker, OldTransaction, TableSize};
pub use history::{Point, Series, Window};
pub use lineage::Relative;
pub use list::Filter;
pub use page::{Page, Paging};
pub use pause::Pause;
pub use principal::{Channel, Grant, Principal, Role, Scope};
pub use run::{ItemStatus, Run, RunAction, RunItem, RunRequest, RunState, RunTotals};
pub use scope::{Admin, TenantAdmin};
pub use search::{Found, PayloadSearch, Search};
pub use summary::{Summary, Waiting};
pub use tenants::{TenantQuery, TenantRow, Tenants};
pub use timeline::{Moment, What};

/// A struct that `admin` returns: serializable, and described in OpenAPI with that feature.
macro_rules! model {
    ($($item:item)+) => {
        $(
            #[derive(Clone, Debug, serde::Serialize)]
            #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
            $item
        )+
    };
}

use model;
