//! Single sign-on, against a provider that misbehaves on request. The browser tests use real ones.

mod people;
mod protocol;
mod provider;

use anyhow::Result;
use serde_json::Value;

use crate::browser::Browser;
use crate::site::Site;
use provider::Provider;

struct Company {
    site: Site,
    provider: Provider,
}

impl Company {
    /// `more` has further keys of `[oidc]`.
    async fn start(more: &str) -> Result<Self> {
        let provider = Provider::start().await?;
        Ok(Self { site: Site::configured(&provider.config(more)).await?, provider })
    }

    /// Goes to the provider, and returns the address that it sends the browser back to.
    async fn depart(&self, browser: &Browser, claims: &Value) -> Result<String> {
        let departure = browser.get("/sign-in/provider?next=%2Finbox").await?;
        self.provider.authorize(departure.header("location"), claims)
    }

    /// A new browser, and the page that it ends on.
    async fn try_sign_in(&self, claims: Value) -> Result<(Browser, String)> {
        let browser = self.site.browser();
        let page = arrive(&browser, &self.depart(&browser, &claims).await?).await?;
        Ok((browser, page))
    }

    async fn sign_in(&self, claims: Value) -> Result<Browser> {
        let (browser, page) = self.try_sign_in(claims).await?;
        assert!(is_signed_in(&browser).await?, "{page}");
        Ok(browser)
    }

    /// The sign-in page that the browser is sent back to.
    async fn refusal(&self, claims: Value) -> Result<String> {
        let (browser, page) = self.try_sign_in(claims.clone()).await?;
        assert!(!is_signed_in(&browser).await?, "{claims}");
        Ok(page)
    }

    /// Each account's roles, as "operator on acme".
    async fn roles(&self) -> Result<Vec<String>> {
        let grants = self.site.admin.operators().await?.into_iter().flat_map(|operator| operator.grants);
        Ok(grants
            .map(|held| format!("{} on {}", held.role, held.tenant.as_ref().map_or("all", |t| t.as_str())))
            .collect())
    }
}

async fn arrive(browser: &Browser, address: &str) -> Result<String> {
    browser.page(browser.get(address).await?.header("location")).await
}

async fn is_signed_in(browser: &Browser) -> Result<bool> {
    Ok(browser.poll("/account").await?.status == 200)
}
