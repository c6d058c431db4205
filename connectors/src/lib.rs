//! Where Postroom's messages come from, and where its events go.
//!
//! | Module | Source | Destination | Cargo feature |
//! |---|---|---|---|
//! | [`webhook`] | Standard Webhooks, Stripe, GitHub and [other senders](webhook::Sender), or any HMAC | Standard Webhooks | |
//! | `rabbitmq` | a queue | an exchange | `rabbitmq` |
//! | `kafka` | topics | topics | `kafka` |
//! | `sqs` | a queue | queues | `sqs` |
//!
//! [`AlertConfig`] sends the alerts about incidents to a webhook, Slack or PagerDuty.
//!
//! Each connector is described by a plain struct, which a builder makes or [`SourceConfig`] and
//! [`DestinationConfig`] read from a table of `postroom.toml`.
//!
//! ```no_run
//! use postroom_connectors::webhook::{Sender, WebhookDestination, WebhookSource};
//! use postroom_connectors::{IngressLimits, Sources};
//!
//! # async fn run(postroom: postroom::Postroom) -> anyhow::Result<()> {
//! let stripe = WebhookSource::builder()
//!     .kind(Sender::Stripe)
//!     .name("stripe".parse()?)
//!     .secrets([std::env::var("STRIPE_SECRET")?.into()])
//!     .tenant("acme".parse()?)
//!     .consumers(["billing".parse()?])
//!     .build();
//! let sources = Sources::new(&postroom, vec![stripe.into()], IngressLimits::default()).await?;
//! let app = axum::Router::new().merge(sources.router());
//!
//! let ledger = WebhookDestination::builder()
//!     .url("https://ledger.example.com/events")
//!     .secrets([std::env::var("LEDGER_SECRET")?.into()])
//!     .build();
//! let relay = postroom::Relay::new("default", ledger.publisher()?);
//! let worker = postroom.worker().relay(relay).start().await?;
//!
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await?;
//! # Ok(()) }
//! ```

mod alert;
#[cfg(feature = "broker")]
pub mod broker;
mod config;
mod consumers;
mod error;
#[doc(hidden)]
pub mod http;
#[cfg(feature = "kafka")]
pub mod kafka;
mod label;
mod name;
#[cfg(feature = "rabbitmq")]
pub mod rabbitmq;
mod sources;
#[cfg(feature = "sqs")]
pub mod sqs;
mod tls;
pub mod webhook;

pub use alert::AlertConfig;
pub use config::{DestinationConfig, SourceConfig};
pub use error::Error;
pub use sources::Sources;
pub use tls::Tls;
pub use webhook::IngressLimits;

// For the server's metrics, and its requests to an identity provider.
#[doc(hidden)]
pub use webhook::{Arrival, client as http_client};

/// Compiles the Rust examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/webhooks.md")]
#[cfg_attr(feature = "rabbitmq", doc = include_str!("../../docs/brokers.md"))]
#[doc = include_str!("../../docs/tenant-sources.md")]
#[doc = include_str!("../../docs/debezium.md")]
struct Manual;
