//! The largest shops' own endpoints.

use postroom::admin::{Admin, NewEndpoint, Paging};

use super::sales::TENANTS;

/// The shops that have endpoints.
pub fn shops() -> &'static [&'static str] {
    &TENANTS[..3]
}

/// Replaces an earlier demo's endpoints, whose port and key are gone.
pub async fn add_endpoints(admin: &Admin, partners: &str) -> postroom::Result<()> {
    for earlier in admin.endpoints(None, Paging::default()).await?.items {
        admin.for_tenant(&earlier.tenant)?.endpoints().remove(earlier.id, earlier.version).await?;
    }
    let every_shop = shops().iter().map(|shop| (*shop, "orders", "Order tracking", "order.*"));
    for (shop, path, description, types) in every_shop.chain([(TENANTS[0], "erp", "Bookkeeping", "order.confirmed")]) {
        let new = NewEndpoint::new(format!("{partners}/shops/{shop}/{path}")).event_types(types.parse()?);
        admin.for_tenant(&shop.parse()?)?.endpoints().add(&new.description(description.to_owned())).await?;
    }
    Ok(())
}
