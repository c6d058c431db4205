//! Operators, their grants and their sign-ins.

mod accounts;
mod keys;
mod later_schema;
mod sign_in;

use std::net::IpAddr;

use postroom::Error;
use postroom::access::{Attempt, ClientAddr, ExposeSecret, SecretString, SignIn, Ticket};
use postroom::admin::{Admin, Grant, Role, Scope};

use crate::kit::*;

const OPS: &str = "ops@example.com";
const RIGHT: &str = "the right password";
const WRONG: &str = "the wrong password";

struct Office {
    world: World,
    root: Admin,
}

fn scope(tenant: &str) -> Scope {
    Scope::Tenant(tenant.parse().unwrap())
}

fn grant(role: Role, tenant: &str) -> Grant {
    Grant { scope: scope(tenant), role }
}

impl Office {
    /// With one account, an operator of acme.
    async fn new() -> Result<Self> {
        let world = World::new().await?;
        let root = world.admin();
        root.add_operator(OPS, &RIGHT.into(), &grant(Role::Operator, "acme")).await?;
        Ok(Self { world, root })
    }

    fn admin_of(&self, tenant: &str) -> Admin {
        self.world.admin_with(&format!("admin@{tenant}"), Role::Admin, &[tenant])
    }

    async fn attempt(&self, email: &str, password: &str, from: &str, device: Option<&SecretString>) -> SignIn {
        let client = ClientAddr(from.parse::<IpAddr>().unwrap());
        let attempt =
            Attempt { email, password: &password.into(), client, device: device.map(ExposeSecret::expose_secret) };
        loop {
            // Other tests of this process wait for the same hashes.
            match self.world.postroom.access().sign_in(attempt).await {
                Err(Error::Overloaded) => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
                answer => return answer.unwrap(),
            }
        }
    }

    async fn sign_in(&self, email: &str, password: &str) -> Option<Ticket> {
        match self.attempt(email, password, "192.0.2.1", None).await {
            SignIn::Granted { ticket, .. } => Some(ticket),
            _ => None,
        }
    }

    async fn grants(&self, ticket: &Ticket) -> Option<Vec<Grant>> {
        self.world.postroom.access().operator(ticket).await.unwrap().map(|principal| principal.grants)
    }
}
