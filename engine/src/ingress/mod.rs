//! What reached a source and did not become a receipt: deliveries that were set aside, and counts of
//! refused requests. Operators read and resolve them through [`Admin`].
//!
//! The hidden items are for `postroom-connectors` alone, and can change in any release.

mod delivery;
mod refusals;
mod set_aside;
mod tenant_function;
mod unrouted;

#[doc(hidden)]
pub use delivery::{Content, Delivery};
#[doc(hidden)]
pub use refusals::RefusalCounter;
pub use refusals::Refusals;
pub use set_aside::Reason;
#[doc(hidden)]
pub use tenant_function::TenantFunction;
pub use unrouted::{Unrouted, UnroutedCount};

use std::time::Duration;

use tokio::time::timeout;

use crate::admin::{Admin, Role};
use crate::db::Mode;
use crate::handle::CALL_LIMIT;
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
    /// Stores all of the receipts or none, and gives their results in the same order.
    pub async fn accept_all(&self, receipts: Vec<NewReceipt>) -> Result<Vec<Accepted>> {
        match &receipts[..] {
            [] => Ok(Vec::new()),
            // A lone receipt can share its commit with other callers'.
            [receipt] => Ok(vec![self.postroom.accept(receipt.clone()).await?]),
            receipts => timeout(CALL_LIMIT, self.accept_together(receipts)).await?,
        }
    }

    async fn accept_together(&self, receipts: &[NewReceipt]) -> Result<Vec<Accepted>> {
        let mut tx = self.begin(CALL_LIMIT).await?;
        let results = crate::inbox::store(&mut tx, receipts, None).await?;
        let accepted = results.into_iter().collect::<Result<_>>()?;
        tx.commit().await?;
        self.postroom.wake_consumers(receipts);
        Ok(accepted)
    }

    /// A transaction as the login. Dropping a future does not stop its statement, but this limit does.
    async fn begin(&self, limit: Duration) -> Result<Tx> {
        let statements = format!("{}; set local statement_timeout = {}", Mode::Write.begin(), limit.as_millis());
        Tx::begin(self.postroom.pool(), statements).await
    }
}

impl Admin {
    /// These rows have no tenant, so a grant on some tenants gives no right to them.
    async fn begin_viewing_ingress(&self) -> Result<Tx> {
        self.require_everywhere(Role::Viewer)?;
        self.postroom().begin_with(DbRole::Overview, Mode::Read, &[("postroom.tenants", "*")]).await
    }
}
