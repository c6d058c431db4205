//! Customers' endpoints: managing them, reading their deliveries, and the portal in which customers do both.

mod deliveries;
mod input;
mod manage;
mod model;
mod portal;
mod read;

pub use input::{EndpointChange, NewEndpoint, read_headers};
pub use model::{Delivery, DisabledBy, Endpoint, EndpointCounts, EndpointState, IssuedEndpoint, LoggedAttempt};
pub use portal::{Portal, PortalLink};
pub use secrecy::{ExposeSecret, SecretString};

use crate::Tenant;
use crate::admin::{Role, TenantAdmin};

/// A handle on one tenant's endpoints. A viewer reads them, an operator also tests, disables and resends, and an admin
/// also adds, changes and removes them.
///
/// ```no_run
/// use postroom::admin::{ExposeSecret, NewEndpoint};
///
/// # async fn example(acme: postroom::admin::TenantAdmin) -> postroom::Result<()> {
/// let wanted = NewEndpoint::new("https://acme.example/hooks").event_types("invoice.*".parse()?);
/// let issued = acme.endpoints().add(&wanted).await?;
/// println!("sign with {}", issued.secret.expose_secret());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Endpoints {
    tenant: TenantAdmin,
}

impl TenantAdmin {
    /// The handle on this tenant's endpoints.
    pub fn endpoints(&self) -> Endpoints {
        Endpoints { tenant: self.clone() }
    }
}

impl Endpoints {
    /// The tenant that this handle is confined to.
    pub fn tenant(&self) -> &Tenant {
        self.tenant.tenant()
    }

    /// Whether the principal holds the role here.
    pub fn may(&self, role: Role) -> bool {
        self.tenant.may(role)
    }
}
