//! Who is acting, and the handles that confine them to their tenants.

mod handles;
mod principal;

pub(crate) use handles::LOCK_TIMEOUT;
pub use handles::{Admin, TenantAdmin};
pub use principal::{Channel, Grant, Principal, Role, Scope};
