//! The shops' handlers, in the four builds of the story.

use std::time::Duration;

use postroom::{Consumer, Failure, Message, NewEvent, Payload, Policy, Postroom, RunningWorker, Tx};
use serde::{Deserialize, Serialize};

use super::customers;
use super::sales::TENANTS;

#[derive(Clone, Copy)]
pub enum Build {
    Misconfigured,
    Sound,
    Broken,
    Mended,
}

impl Build {
    pub async fn start(self, postroom: &Postroom) -> postroom::Result<RunningWorker> {
        let policy =
            Policy { concurrency: 4, max_attempts: 3, first_backoff: Duration::from_millis(200), ..Policy::default() };
        let orders = Consumer::new("orders").rehearsable(true).on("order.cancelled", cancel_order);
        let orders = match self {
            Self::Misconfigured => orders.on("order.placed", refuse_order),
            _ => orders.on("order.placed", place_order),
        };
        let payments = Consumer::new("payments").rehearsable(true);
        let payments = match self {
            Self::Broken => {
                payments.on("payment_intent.succeeded", record_net_payment).policy(Policy { max_attempts: 1, ..policy })
            }
            _ => payments.on("payment_intent.succeeded", record_payment).policy(policy),
        };
        let version = match self {
            Self::Misconfigured => "shop 2.2.9",
            Self::Sound => "shop 2.3.0",
            Self::Broken => "shop 2.4.0",
            Self::Mended => "shop 2.4.1",
        };
        postroom.worker().build(version).consumer(orders.policy(policy)).consumer(payments).start().await
    }
}

#[derive(Serialize, Deserialize)]
struct Order {
    number: String,
    sku: String,
    quantity: i32,
}

async fn refuse_order(_: &mut Tx, _: Message<Order>) -> Result<(), Failure> {
    Err(Failure::retry("the tax service answered 401").cause("the tax service refuses our key"))
}

async fn place_order(tx: &mut Tx, message: Message<Order>) -> Result<(), Failure> {
    // Some first attempts fail, as they do in life.
    if message.attempt == 1 && ["00", "50"].iter().any(|end| message.payload.number.ends_with(end)) {
        return Err(Failure::retry("the tax service did not answer"));
    }
    record_order(tx, &message, "placed").await?;
    // The three largest shops keep their goods in a warehouse; the others only send a mail.
    let destination = if TENANTS[..3].contains(&message.tenant.as_str()) { "warehouse" } else { "default" };
    let to_endpoints = customers::shops().contains(&message.tenant.as_str()).then_some("customers");
    for destination in [Some(destination), to_endpoints].into_iter().flatten() {
        let event = NewEvent::builder()
            .aggregate_type("order")
            .aggregate_id(&message.payload.number)
            .event_type("order.confirmed")
            .destination(destination)
            .payload(Payload::json(&message.payload)?)
            .build()?;
        postroom::emit(tx, event).await?;
    }
    Ok(())
}

async fn cancel_order(tx: &mut Tx, message: Message<Order>) -> Result<(), Failure> {
    Ok(record_order(tx, &message, "cancelled").await?)
}

async fn record_order(tx: &mut Tx, message: &Message<Order>, status: &str) -> sqlx::Result<()> {
    let Order { number, sku, quantity } = &message.payload;
    sqlx::query("insert into postroom_demo.orders values ($1, $2, $3, $4, $5)")
        .bind(&message.tenant)
        .bind(number)
        .bind(status)
        .bind(sku)
        .bind(quantity)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

#[derive(Deserialize)]
struct StripeEvent {
    data: StripeData,
}

#[derive(Deserialize)]
struct StripeData {
    object: Payment,
}

#[derive(Deserialize)]
struct Payment {
    id: String,
    amount: i64,
    currency: String,
    description: String,
}

async fn record_payment(tx: &mut Tx, message: Message<StripeEvent>) -> Result<(), Failure> {
    let payment = &message.payload.data.object;
    sqlx::query("insert into postroom_demo.ledger values ($1, $2, $3, $4, $5)")
        .bind(&message.tenant)
        .bind(&payment.id)
        .bind(&payment.description)
        .bind(payment.amount)
        .bind(&payment.currency)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

/// Has three bugs: it knows one currency, counts cents in 16 bits, and lacks its migration.
async fn record_net_payment(tx: &mut Tx, message: Message<StripeEvent>) -> Result<(), Failure> {
    let payment = &message.payload.data.object;
    if payment.currency != "usd" {
        return Err(Failure::permanent(format!(
            "no exchange rate for {:?} in payment {}",
            payment.currency, payment.id
        )));
    }
    let amount = i16::try_from(payment.amount)
        .map_err(|_| Failure::permanent(format!("amount {} is out of range", payment.amount)))?;
    sqlx::query("insert into postroom_demo.ledger (tenant, payment, net_amount) values ($1, $2, $3)")
        .bind(&message.tenant)
        .bind(&payment.id)
        .bind(amount)
        .execute(&mut **tx)
        .await?;
    Ok(())
}
