//! Resolves the names of customers' endpoints. It gives the client only the addresses that are allowed, so the address
//! that is checked is the one that is dialled.

use postroom::Networks;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

#[derive(Debug, thiserror::Error)]
#[error("the endpoint's address is private; list its network in `allow_networks` to send to it")]
pub(super) struct PrivateAddress;

pub(super) struct Guard(pub Networks);

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let networks = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| networks.allows(address.ip())).collect();
            if allowed.is_empty() {
                return Err(PrivateAddress.into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
