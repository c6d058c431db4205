use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};

use postroom::Error;
use postroom::access::{ExposeSecret, NewKey};
use postroom::admin::{Admin, Grant, Role, Scope};
use serde::Serialize;

use super::sales::TENANTS;
use super::secret;

pub const SIGNPOSTS: &str = "
A bad deploy has left thousands of payments DEAD, and the fix is out: start at Failures.
Incidents has it too, and under Resolved the record of an earlier one.
Search for order-1001 (a conflict and replays) and order-1002 (a poison message).
One of acme's endpoints is down: see Outbox, then Endpoints. Its portal opens from there too.
Ctrl-C stops everything.
";

pub const ADMIN: &str = "admin@demo.example";
pub const OPERATOR: &str = "operator@acme.example";
const KEY_NAME: &str = "demo storefront";

/// What a visitor needs. Every secret in it is new at each start.
#[derive(Serialize)]
pub struct Welcome {
    pub url: String,
    admin: SignIn,
    operator: SignIn,
    pub sender_key: String,
    /// Only of a private PostgreSQL.
    database_url: Option<String>,
}

#[derive(Serialize)]
struct SignIn {
    email: &'static str,
    password: String,
}

impl Welcome {
    pub(super) async fn issue(
        admin: &Admin,
        mut address: SocketAddr,
        database_url: Option<String>,
    ) -> postroom::Result<Self> {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        for earlier in admin.keys().await?.iter().filter(|key| key.name == KEY_NAME) {
            admin.revoke_key(earlier.id).await?;
        }
        let grant = Grant { scope: Scope::AllTenants, role: Role::Sender };
        let key = admin.add_key(&NewKey::new(KEY_NAME, grant)).await?;
        Ok(Self {
            url: format!("http://{address}"),
            admin: SignIn::issue(admin, ADMIN, Scope::AllTenants, Role::Admin).await?,
            operator: SignIn::issue(admin, OPERATOR, Scope::Tenant(TENANTS[0].parse()?), Role::Operator).await?,
            sender_key: key.secret.expose_secret().into(),
            database_url,
        })
    }
}

impl SignIn {
    async fn issue(admin: &Admin, email: &'static str, scope: Scope, role: Role) -> postroom::Result<Self> {
        let password = secret()[..16].to_owned();
        let hidden = password.as_str().into();
        match admin.add_operator(email, &hidden, &Grant { scope, role }).await {
            Err(Error::Refused(_)) => admin.set_password(email, &hidden).await?,
            added => added?,
        }
        Ok(Self { email, password })
    }
}

impl fmt::Display for Welcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\nListening on {}\n", self.url)?;
        for (who, SignIn { email, password }) in
            [("Admin of all tenants", &self.admin), ("Operator of acme", &self.operator)]
        {
            writeln!(f, "  {who:<22}{email:<23}password {password}")?;
        }
        writeln!(f, "  {:<22}{}", "Sender key", self.sender_key)?;
        if let Some(url) = &self.database_url {
            writeln!(f, "  {:<22}DATABASE_URL={url}", "For other commands")?;
        }
        writeln!(f)
    }
}
