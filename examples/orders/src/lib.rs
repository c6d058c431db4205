//! An order service: orders go out through the outbox, and payments come in through the inbox.

use postroom::{Accepted, Consumer, Failure, Message, NewEvent, NewReceipt, Payload, Postroom, Tenant, Tx};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const SCHEMA: &str = include_str!("schema.sql");

#[derive(Deserialize, Serialize)]
pub struct Payment {
    /// The payment provider's id, which stays the same when it retries.
    pub id: String,
    pub order: i64,
    pub cents: u32,
}

/// The order and its event commit together, or not at all.
pub async fn place_order(postroom: &Postroom, tenant: &Tenant, cents: i64) -> postroom::Result<i64> {
    let mut tx = postroom.pool().begin().await?;
    let insert = sqlx::query_scalar("insert into orders (tenant, cents) values ($1, $2) returning id");
    let order: i64 = insert.bind(tenant).bind(cents).fetch_one(&mut *tx).await?;

    let placed = NewEvent::builder()
        .tenant(tenant)
        .aggregate_type("order")
        .aggregate_id(order.to_string())
        .event_type("order.placed")
        .payload(Payload::json(&json!({ "order": order, "cents": cents }))?);
    postroom::emit(&mut tx, placed.build()?).await?;
    tx.commit().await?;
    Ok(order)
}

/// Only stores the payment. Once this returns, it is safe to tell the provider that it arrived.
pub async fn receive_payment(postroom: &Postroom, tenant: &Tenant, payment: &Payment) -> postroom::Result<Accepted> {
    let receipt = NewReceipt::builder()
        .tenant(tenant)
        .source("payments")
        .consumer("billing")
        .message_id(&payment.id)
        .event_type("payment.received")
        .payload(Payload::json(payment)?);
    postroom.accept(receipt.build()?).await
}

pub fn billing() -> Consumer {
    Consumer::new("billing").on("payment.received", apply_payment)
}

/// Adding to a balance is not idempotent, and need not be: it commits at most once.
async fn apply_payment(tx: &mut Tx, message: Message<Payment>) -> Result<(), Failure> {
    let (order, cents) = (message.payload.order, i64::from(message.payload.cents));
    let update = sqlx::query_scalar(
        "update orders set paid = paid + $3 where tenant = $1 and id = $2
         returning paid >= cents and paid - $3 < cents",
    );
    let settles: Option<bool> = update.bind(&message.tenant).bind(order).bind(cents).fetch_optional(&mut **tx).await?;

    if settles.ok_or_else(|| Failure::permanent(format!("there is no order {order}")))? {
        let paid = NewEvent::builder()
            .aggregate_type("order")
            .aggregate_id(order.to_string())
            .event_type("order.paid")
            .payload(Payload::json(&json!({ "order": order }))?);
        postroom::emit(tx, paid.build()?).await?;
    }
    Ok(())
}

/// Compiles the Rust examples of the README and the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/inbox.md")]
#[doc = include_str!("../../../docs/outbox.md")]
#[doc = include_str!("../../../docs/testing.md")]
struct Manual;
