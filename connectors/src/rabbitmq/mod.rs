//! RabbitMQ, over AMQP 0-9-1. Postroom declares no queue, exchange or binding.

mod delivery;
mod destination;
mod frames;
mod server;
mod source;
mod transport;

pub use destination::{RabbitMqDestination, RabbitMqPublisher};
pub use source::RabbitMqSource;
pub(crate) use source::Reader;
