//! What each kind of sender signs, and where it puts the id and the type.

mod cloudevents;
mod github;
mod request;
mod shopify;
mod slack;
mod standard;
mod stripe;

use std::time::Duration;

use postroom::ingress::Content;
use secrecy::SecretString;
use serde::Deserialize;

use super::json;
use super::signature::Keys;
use crate::Error;
use crate::http::Problem;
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

    /// For how long to try again while the database is unavailable. GitHub sends a delivery only once, and waits
    /// ten seconds for the answer. The others retry by themselves.
    pub(super) fn patience(self) -> Duration {
        if self == Self::GitHub { Duration::from_secs(8) } else { Duration::ZERO }
    }

    pub(super) fn signs_body(self) -> bool {
        self != Self::CloudEvents
    }

    /// Checks the signature or the token. It parses nothing of the body.
    pub(super) fn authenticate(self, request: &Request, keys: &Keys) -> Result<(), Problem> {
        match self {
            Self::Standard => standard::authenticate(request, keys),
            Self::Stripe => stripe::authenticate(request, keys),
            Self::GitHub => github::authenticate(request, keys),
            Self::Shopify => shopify::authenticate(request, keys),
            Self::Slack => slack::authenticate(request, keys),
            Self::CloudEvents => cloudevents::authenticate(request, keys),
        }
    }

    /// Reads a request that has been authenticated.
    pub(super) fn read(self, request: &mut Request) -> Result<Received, Problem> {
        let sends_only_json = matches!(self, Self::Stripe | Self::GitHub | Self::Slack);
        if sends_only_json || request.header("content-type").is_none_or(postroom::Payload::is_json) {
            request.recode_json();
        }
        let one = |content| Received::Messages(vec![content]);
        match self {
            Self::Standard => standard::read(request).map(one),
            Self::Stripe => stripe::read(request).map(one),
            Self::GitHub => github::read(request).map(one),
            Self::Shopify => shopify::read(request).map(one),
            Self::Slack => slack::read(request),
            Self::CloudEvents => cloudevents::read(request).map(Received::Messages),
        }
    }

    /// Where most deliveries name the account that they are for.
    pub(super) fn account_pointer(self) -> Option<&'static str> {
        match self {
            Self::Stripe => Some("/account"),
            Self::GitHub => Some("/installation/id"),
            Self::Slack => Some("/team_id"),
            Self::Standard | Self::Shopify | Self::CloudEvents => None,
        }
    }

    /// The account that a delivery is for, also where it is not in its usual place.
    pub(super) fn account(self, content: &Content) -> Option<String> {
        match self {
            Self::Stripe => stripe::account(&content.body),
            Self::Slack => slack::account(&content.body),
            _ => self.field(content, self.account_pointer()?),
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
