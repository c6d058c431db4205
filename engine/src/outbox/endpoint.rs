//! What a relay needs to deliver to customers' endpoints.

use std::collections::BTreeMap;
use std::time::Duration;

use secrecy::SecretString;

use crate::{Id, Networks};

/// Headers that frame a request, sign it or describe its event.
const RESERVED_HEADERS: [&str; 10] = [
    "connection",
    "content-encoding",
    "content-length",
    "replay-of",
    "traceparent",
    "tracestate",
    "transfer-encoding",
    "webhook-id",
    "webhook-signature",
    "webhook-timestamp",
];

/// Whether Postroom sets the header of this lower-case name, so that no fixed header may.
pub fn is_reserved_header(name: &str) -> bool {
    RESERVED_HEADERS.contains(&name) || name.starts_with("postroom-")
}

/// The settings of a destination that has endpoints, for [`Relay::for_endpoints`](crate::Relay::for_endpoints).
#[derive(Clone, Debug, bon::Builder)]
#[non_exhaustive]
pub struct EndpointRules {
    /// The private networks in which an endpoint may be added. The destination has to check each address that it dials.
    #[builder(default)]
    pub allow_networks: Networks,
    /// An endpoint is disabled once it has failed for this long. The default is five days.
    #[builder(default = EndpointRules::DISABLE_AFTER)]
    pub disable_after: Duration,
}

impl EndpointRules {
    /// The default of `disable_after`.
    pub const DISABLE_AFTER: Duration = Duration::from_secs(5 * 86_400);
}

/// The endpoint that an [`Event`](crate::Event) goes to, as it was when the attempt was claimed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recipient {
    /// The endpoint's id.
    pub id: Id,
    /// Its URL, which may hold a token.
    pub url: SecretString,
    /// Its secret, and for a day after a rotation the one before.
    pub secrets: Vec<SecretString>,
    /// Its fixed headers.
    pub headers: BTreeMap<String, SecretString>,
}
