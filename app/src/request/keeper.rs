//! Who manages endpoints: an operator in the console, or a customer in the portal.

use leptos::prelude::expect_context;
use postroom::admin::{Endpoints, ExposeSecret, Portal, SecretString};

use super::{Browser, Problem, Visit};

const COOKIE: &str = "session";

/// A request in the portal, with a session that has not ended. Only a link from the application begins one.
#[derive(Clone)]
pub struct Guest {
    pub portal: Portal,
    pub browser: Browser,
}

impl Guest {
    pub async fn of(browser: Browser) -> Result<Self, Problem> {
        let token: SecretString = browser.recall(COOKIE).ok_or(Problem::SignedOut)?.into();
        let portal = browser.console.postroom.portal(&token).await?.ok_or(Problem::SignedOut)?;
        let guest = Self { portal, browser };
        guest.browser.url.text("tenant").map(|name| guest.endpoints(name)).transpose()?;
        Ok(guest)
    }

    pub fn admit(browser: &Browser, token: &SecretString) {
        browser.remember(COOKIE, token.expose_secret().into(), Portal::LIFETIME);
    }

    pub async fn leave(browser: &Browser) -> Result<(), Problem> {
        if let Some(token) = browser.recall(COOKIE) {
            browser.console.postroom.leave_portal(&token.into()).await?;
            browser.forget(COOKIE);
        }
        Ok(())
    }

    /// A link to another tenant replaces the browser's session. A page that is still open must not act on that tenant.
    fn endpoints(&self, tenant: &str) -> Result<Endpoints, Problem> {
        Some(self.portal.endpoints()).filter(|own| own.tenant().as_str() == tenant).ok_or(Problem::SignedOut)
    }
}

/// The caller of an action on endpoints. The action's address decides which session counts.
#[derive(Clone)]
pub enum Keeper {
    Staff(Visit),
    Customer(Guest),
}

impl Keeper {
    pub async fn of(browser: Browser) -> Result<Self, Problem> {
        if browser.url.in_portal() {
            return Ok(Self::Customer(Guest::of(browser).await?));
        }
        Ok(Self::Staff(Visit::of(browser).await?))
    }

    /// The endpoints of the tenant that the running action's form names, and the place that the form is in.
    pub fn endpoints(tenant: &str) -> Result<(Endpoints, super::Place), Problem> {
        let (endpoints, portal) = match expect_context::<Self>() {
            Self::Staff(visit) => (visit.for_tenant(tenant)?.endpoints(), false),
            Self::Customer(guest) => (guest.endpoints(tenant)?, true),
        };
        let place = super::Place { tenant: endpoints.tenant().clone(), portal };
        Ok((endpoints, place))
    }
}
