//! The messages, handlers and policies that most tests use.

use std::time::Duration;

use postroom::{Consumer, Envelope, Failure, NewReceipt, Payload, Policy, Tenant, Tx};

/// A receipt's builder, from `shop` to `billing`, of type `paid`.
macro_rules! receipt {
    ($tenant:expr, $message_id:expr) => {
        $crate::kit::receipt!($tenant, $message_id, "{}")
    };
    ($tenant:expr, $message_id:expr, $body:expr) => {
        postroom::NewReceipt::builder()
            .tenant($tenant)
            .source("shop")
            .consumer("billing")
            .message_id($message_id)
            .event_type("paid")
            .payload(postroom::Payload::raw_json($body))
    };
}

/// An event's builder, about an order, with no tenant yet.
macro_rules! event {
    ($order:expr) => {
        $crate::kit::event!($order, "{}")
    };
    ($order:expr, $body:expr) => {
        postroom::NewEvent::builder()
            .aggregate_type("order")
            .aggregate_id($order)
            .event_type("shipped")
            .payload(postroom::Payload::raw_json($body))
    };
}

pub(crate) use {event, receipt};

pub fn receipt_of(source: &str, consumer: &str, event_type: &str) -> postroom::Result<NewReceipt> {
    let receipt = NewReceipt::builder().tenant("acme").source(source).consumer(consumer).message_id("m1");
    receipt.event_type(event_type).payload(Payload::raw_json("{}")).build()
}

pub fn tenant(name: &str) -> Tenant {
    name.parse().expect("a valid tenant")
}

pub async fn record(tx: &mut Tx, message: Envelope) -> Result<(), Failure> {
    let insert = sqlx::query("insert into effects (tenant, message_id, receipt) values ($1, $2, $3)");
    insert.bind(&message.tenant).bind(&message.message_id).bind(message.id).execute(&mut **tx).await?;
    Ok(())
}

pub async fn refuse(_: &mut Tx, message: Envelope) -> Result<(), Failure> {
    Err(Failure::permanent(format!("card \"secret-{}\" was declined with code 51", message.message_id)))
}

pub fn billing() -> Consumer {
    Consumer::new("billing").on_any(record)
}

/// Retries at once.
pub fn eager() -> Policy {
    Policy { first_backoff: Duration::ZERO, ..Policy::default() }
}

pub fn one_attempt() -> Policy {
    Policy { max_attempts: 1, ..Policy::default() }
}
