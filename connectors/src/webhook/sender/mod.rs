//! What each kind of sender signs, and where it puts the id and the type.

mod cloudevents;
mod github;
mod request;
mod shopify;
mod slack;
mod standard;
mod stripe;

use postroom::ingress::Content;
use secrecy::SecretString;
use serde::Deserialize;

use super::json;
use super::refusal::Refusal;
use super::signature::Keys;
use crate::Error;
pub(super) use request::Request;

/// Who calls a webhook source.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sender {
    /// Standard Webhooks, also under Svix's header names.
    Standard,
    Stripe,
    GitHub,
    Shopify,
    /// The Events API.
    Slack,
    /// CloudEvents 1.0 over HTTP, with a bearer token.
    CloudEvents,
}

/// What an authentic request means.
pub(super) enum Received {
    Messages(Vec<Content>),
    /// A handshake, to be answered with this text.
    Challenge(String),
}

impl Sender {
    /// Each one's `kind` in the configuration.
    pub(crate) const KINDS: &[&str] = &["standard", "stripe", "github", "shopify", "slack", "cloudevents"];

    pub(super) fn default_max_bytes(self) -> usize {
        match self {
            Self::GitHub => 25 << 20,
            _ => postroom::Payload::DEFAULT_MAX_BYTES,
        }
    }

    pub(super) fn keys(self, secrets: &[SecretString]) -> Result<Keys, Error> {
        match self {
            Self::Standard => Keys::encoded(secrets),
            _ => Keys::verbatim(secrets),
        }
    }

    /// Authenticates the raw bytes, and only then parses them.
    pub(super) fn receive(self, request: &Request, keys: &Keys) -> Result<Received, Refusal> {
        let one = |content| Received::Messages(vec![content]);
        match self {
            Self::Standard => standard::receive(request, keys).map(one),
            Self::Stripe => stripe::receive(request, keys).map(one),
            Self::GitHub => github::receive(request, keys).map(one),
            Self::Shopify => shopify::receive(request, keys).map(one),
            Self::Slack => slack::receive(request, keys),
            Self::CloudEvents => cloudevents::receive(request, keys).map(Received::Messages),
        }
    }

    /// The authenticated value at a JSON pointer.
    pub(super) fn field(self, content: &Content, pointer: &str) -> Option<String> {
        match self {
            Self::CloudEvents => cloudevents::field(content, pointer),
            _ => json::field(&content.body, pointer),
        }
    }
}
