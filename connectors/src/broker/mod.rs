//! What the RabbitMQ, Kafka and SQS connectors share: how a broker's message becomes receipts, and
//! how an event finds its topic.
//!
//! A message is acknowledged only after it has committed, as receipts, held or a dead letter. So a
//! source may be dropped at any point, and the worst that follows is a duplicate.

mod backoff;
mod held;
mod intake;
mod link;
mod message;
mod route;
mod subscriber;
mod template;

pub(crate) use held::accept_held;
pub(crate) use intake::Intake;
pub(crate) use link::Link;
pub(crate) use message::Message;
pub use route::Route;
pub use subscriber::{BrokerSource, Subscription};
pub(crate) use subscriber::{Interruption, Subscriber};
pub use template::Template;
