//! What reached a source and did not become a receipt: deliveries that are held or were set aside, and
//! counts of refused requests and unwanted messages. Operators read and resolve them through [`Admin`].
//!
//! The hidden items are for `postroom-connectors` alone, and can change in any release.

mod counter;
mod delivery;
mod directory;
mod discard;
mod held;
mod outages;
mod positions;
mod refusals;
mod reroute;
mod secret_form;
mod set_aside;
mod source_lock;
mod tenant_function;
mod unrouted;
mod unwanted;

#[doc(hidden)]
pub use counter::ArrivalCounter;
#[doc(hidden)]
pub use delivery::{Content, Delivery};
#[doc(hidden)]
pub use directory::{Directory, Listing, Token};
pub use discard::{DiscardedUnrouted, UnroutedGroup};
#[doc(hidden)]
pub use positions::Position;
pub use refusals::Refusals;
#[doc(hidden)]
pub use reroute::Router;
pub use reroute::{Rerouted, Routers};
pub use secret_form::SecretForm;
#[doc(hidden)]
pub use secret_form::{BASE64, trimmed};
pub use set_aside::Reason;
#[doc(hidden)]
pub use tenant_function::TenantFunction;
pub use unrouted::{Unrouted, UnroutedCount};
pub use unwanted::Unwanted;

use crate::admin::{Admin, Role};
use crate::db::Mode;
use crate::{Accepted, DbRole, NewReceipt, Postroom, Result, Tx};

/// The connectors' handle on the database.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Ingress {
    postroom: Postroom,
}

impl Postroom {
    #[doc(hidden)]
    pub fn ingress(&self) -> Ingress {
        Ingress { postroom: self.clone() }
    }
}

impl Ingress {
    /// Stores one message for each of its consumers, or for none, and gives the results in the same order.
    pub async fn accept_all(&self, receipts: Vec<NewReceipt>) -> Result<Vec<Accepted>> {
        self.postroom.accept_delivery(receipts).await?.into_iter().collect()
    }
}

impl Admin {
    /// These rows have no tenant, so a grant on some tenants gives no right to them.
    async fn begin_viewing_ingress(&self) -> Result<Tx> {
        self.require_everywhere(Role::Viewer)?;
        self.postroom().begin_with(DbRole::Overview, Mode::Read, &[("postroom.tenants", "*")]).await
    }
}
