//! RabbitMQ, over AMQP 0-9-1. Postroom declares no queue, exchange or binding.
//!
//! ```no_run
//! use postroom_connectors::broker::{BrokerSource, Route, Subscription};
//! use postroom_connectors::rabbitmq::{RabbitMqDestination, RabbitMqSource};
//! use postroom_connectors::{IngressLimits, Sources};
//!
//! # async fn run(postroom: postroom::Postroom, shutdown: tokio_util::sync::CancellationToken) -> anyhow::Result<()> {
//! let url = std::env::var("RABBITMQ_URL")?;
//!
//! let route = Route::builder().name("orders".parse()?).consumers(["billing".parse()?]).build();
//! let queue = RabbitMqSource::builder().url(url.as_str()).queue("orders").build();
//! let source = BrokerSource { route, subscription: Subscription::RabbitMq(queue) };
//! let sources = Sources::new(&postroom, vec![source.into()], IngressLimits::default()).await?;
//! tokio::spawn(sources.run(shutdown));
//!
//! let queues = RabbitMqDestination::builder().url(url).routing_key("{aggregate_type}-events".parse()?).build();
//! let worker = postroom.worker().relay(postroom::Relay::new("default", queues.publisher()?)).start().await?;
//! # Ok(()) }
//! ```

mod destination;
mod server;
mod source;

pub use destination::{RabbitMqDestination, RabbitMqPublisher};
pub use source::RabbitMqSource;
pub(crate) use source::Reader;
