//! Amazon SQS, with standard and FIFO queues. Postroom creates no queue.

mod batch;
mod client;
mod destination;
mod sns;
mod source;
mod wire;

pub use client::Credentials;
pub use destination::{SqsDestination, SqsPublisher};
pub(crate) use source::Reader;
pub use source::SqsSource;
