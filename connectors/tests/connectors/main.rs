//! The tests marked as ignored need `tests/tools/install` to have run.

#[cfg(any(feature = "rabbitmq", feature = "kafka", feature = "sqs"))]
mod broker;
mod config;
mod endpoints;
mod manual;
mod outbox;
mod server;
mod stage;
mod tools;
mod webhook;
