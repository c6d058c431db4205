use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;

use ipnet::IpNet;
use serde::Deserialize;

use super::values::{Age, Span, listen, networks, optional_listen, origin, origins, size};

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    #[serde(deserialize_with = "listen")]
    pub listen: SocketAddr,
    #[serde(deserialize_with = "optional_listen")]
    pub metrics_listen: Option<SocketAddr>,
    #[serde(deserialize_with = "origin")]
    pub public_url: Option<String>,
    #[serde(deserialize_with = "origins")]
    pub portal_origins: Vec<String>,
    pub secure_cookies: Option<bool>,
    #[serde(deserialize_with = "networks")]
    pub trusted_proxies: Vec<IpNet>,
    pub max_connections: NonZeroU16,
    pub header_timeout: Span,
    pub idle_timeout: Span,
    pub body_timeout: Span,
    #[serde(deserialize_with = "size::<_, 32>")]
    pub max_payload: usize,
    #[serde(deserialize_with = "size::<_, 2048>")]
    pub bytes_in_flight: usize,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            metrics_listen: None,
            public_url: None,
            portal_origins: Vec::new(),
            secure_cookies: None,
            trusted_proxies: Vec::new(),
            max_connections: const { NonZeroU16::new(4096).unwrap() },
            header_timeout: Span::seconds(15),
            // Longer than load balancers keep a connection, or closing one would race their next request.
            idle_timeout: Span::seconds(620),
            body_timeout: Span::seconds(10),
            max_payload: 4 << 20,
            bytes_in_flight: 256 << 20,
        }
    }
}

impl Http {
    /// Cookies may travel in the clear only on loopback, or where the file says so.
    #[cfg_attr(not(feature = "console"), expect(dead_code))]
    pub fn secure_cookies(&self) -> bool {
        let by_url = self.public_url.as_ref().map(|url| url.starts_with("https:"));
        self.secure_cookies.or(by_url).unwrap_or(!self.listen.ip().is_loopback())
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Database {
    pub connections: Option<NonZeroU16>,
    pub ingress_connections: Option<NonZeroU16>,
    pub console_connections: Option<NonZeroU16>,
    pub worker_connections: Option<NonZeroU16>,
    pub acquire_timeout: Span,
    pub statement_timeout: Span,
}

impl Default for Database {
    fn default() -> Self {
        Self {
            connections: None,
            ingress_connections: None,
            console_connections: None,
            worker_connections: None,
            acquire_timeout: Span::seconds(5),
            statement_timeout: Span::seconds(15),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worker {
    pub build: String,
    pub poll_interval: Option<Span>,
    pub drain_limit: Span,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            build: concat!("postroom ", env!("CARGO_PKG_VERSION")).into(),
            poll_interval: None,
            drain_limit: Span::seconds(25),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    purge_after: Option<Age>,
    drop_receipts_after: Option<Age>,
    drop_events_after: Option<Age>,
    drop_history_after: Option<Age>,
}

impl From<&Retention> for postroom::Retention {
    fn from(config: &Retention) -> Self {
        Self {
            purge_after: config.purge_after.map(Age::get),
            drop_receipts_after: config.drop_receipts_after.map(Age::get),
            drop_events_after: config.drop_events_after.map(Age::get),
            drop_history_after: config.drop_history_after.map(Age::get),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub send_checkpoints_to: Option<postroom::DestinationName>,
    pub checkpoint_interval: Span,
}

impl Default for Audit {
    fn default() -> Self {
        Self { send_checkpoints_to: None, checkpoint_interval: Span::seconds(3600) }
    }
}
