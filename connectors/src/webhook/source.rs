use postroom::{ConsumerName, Source, Tenant};
use secrecy::SecretString;
use serde::Deserialize;

use super::Sender;

/// A webhook endpoint, served at `/hooks/{name}` by [`Sources::router`](crate::Sources::router).
#[derive(Clone, Debug, Deserialize, bon::Builder)]
#[serde(deny_unknown_fields)]
#[builder(on(String, into))]
#[non_exhaustive]
pub struct WebhookSource {
    pub name: Source,
    pub kind: Sender,

    /// Any one of them authenticates a delivery, so that they can rotate.
    #[builder(into)]
    pub secrets: Vec<SecretString>,

    /// Each gets a receipt for every delivery, all in one transaction.
    #[builder(into)]
    pub consumers: Vec<ConsumerName>,

    /// The tenant of every delivery. Give this or `tenant_from`.
    pub tenant: Option<Tenant>,

    /// A JSON pointer to the signed field that names the tenant, such as `/account`. With `tenant_function` it
    /// can also be a secret in the address, such as `?token`.
    pub tenant_from: Option<String>,

    /// A database function from text to text, which maps the value at `tenant_from` to a tenant. Without
    /// `tenant_from` it gets the Stripe account, the GitHub installation or the Slack workspace.
    pub tenant_function: Option<String>,

    /// A JSON pointer to the field whose deliveries are handled one at a time, as they arrived.
    pub ordering_key_from: Option<String>,

    /// The largest body. By default 4 MiB, or 25 MiB for GitHub.
    #[serde(default, deserialize_with = "crate::config::size")]
    pub max_bytes: Option<usize>,
}
