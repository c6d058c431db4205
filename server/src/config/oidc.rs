//! `[oidc]`: the identity provider.

#![cfg_attr(not(feature = "console"), expect(dead_code))]

use std::time::Duration;

use postroom_connectors::Tls;
use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::{Host, Url};

use super::groups::GroupRule;
use super::values::Span;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    /// As it was written, since a token's `iss` is compared exactly.
    #[serde(deserialize_with = "issuer")]
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<SecretString>,
    #[serde(default = "default_name")]
    pub name: String,
    #[serde(default = "default_scopes")]
    pub scopes: Vec<String>,
    #[serde(default = "default_groups_claim")]
    pub groups_claim: String,
    #[serde(default = "default_passwords")]
    pub passwords: bool,
    #[serde(default = "default_session_lifetime", deserialize_with = "session_lifetime")]
    pub session_lifetime: Duration,
    #[serde(default)]
    pub tls: Tls,
    #[serde(default, rename = "grant")]
    pub rules: Vec<GroupRule>,
}

fn default_name() -> String {
    "single sign-on".into()
}

fn default_scopes() -> Vec<String> {
    vec!["email".into(), "profile".into()]
}

fn default_groups_claim() -> String {
    "groups".into()
}

fn default_passwords() -> bool {
    true
}

fn default_session_lifetime() -> Duration {
    Duration::from_secs(60 * 60)
}

/// Whether a secret can be sent there, and the answer believed.
pub fn is_protected(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}

fn issuer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    match Url::parse(&text) {
        Ok(url) if url.path().contains("/.well-known/") => {
            Err(D::Error::custom("must be the issuer itself, without /.well-known/openid-configuration"))
        }
        Ok(url) if is_protected(&url) && url.query().is_none() && url.fragment().is_none() => Ok(text),
        _ => Err(D::Error::custom(r#"must be like "https://login.example.com"; plain http works only on loopback"#)),
    }
}

fn session_lifetime<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Some(Span::deserialize(deserializer)?.get())
        .filter(|length| (60..=12 * 60 * 60).contains(&length.as_secs()))
        .ok_or_else(|| D::Error::custom(r#"must be from "1 minute" to "12h""#))
}
