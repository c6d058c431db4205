//! What the shops' storefronts and their payment provider send.

use postroom::{NewReceipt, Payload};
use rand::Rng;
use rand::distr::{Alphanumeric, SampleString};
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

/// The busiest comes first.
pub const TENANTS: [&str; 16] = [
    "acme",
    "bluebird-books",
    "cedar-coffee",
    "driftwood-surf",
    "ember-candles",
    "fjord-outdoor",
    "gadget-barn",
    "harbor-cycles",
    "ivy-florist",
    "juniper-tea",
    "kiln-pottery",
    "lumen-lamps",
    "meadow-honey",
    "north-knitwear",
    "orchard-cider",
    "paper-crane",
];

pub const STOREFRONT: &str = "storefront";
pub const STRIPE: &str = "stripe";

#[derive(Clone)]
pub struct Delivery {
    pub tenant: &'static str,
    pub source: &'static str,
    pub consumer: &'static str,
    pub message_id: String,
    pub event_type: &'static str,
    /// The order's number.
    pub order: Option<String>,
    pub payload: Value,
}

impl Delivery {
    pub fn receipt(&self) -> postroom::Result<NewReceipt> {
        NewReceipt::builder()
            .tenant(self.tenant)
            .source(self.source)
            .consumer(self.consumer)
            .message_id(&self.message_id)
            .event_type(self.event_type)
            .maybe_ordering_key(self.order.as_ref())
            .maybe_correlation_id(self.order.as_ref())
            .payload(Payload::json(&self.payload)?)
            .build()
    }
}

pub struct Sale {
    pub tenant: &'static str,
    pub number: String,
}

impl Sale {
    /// In one of the first `among` tenants, the busier ones more often.
    pub fn random(among: usize) -> Self {
        let mut rng = rand::rng();
        let rank = (among as f64 + 1.0).powf(rng.random()) as usize - 1;
        Self {
            tenant: TENANTS[rank.min(among - 1)],
            number: format!("order-{}", rng.random_range(10_000_000..100_000_000)),
        }
    }

    pub fn order(&self, event_type: &'static str) -> Delivery {
        let quantity = rand::random_range(1..5);
        Delivery {
            tenant: self.tenant,
            source: STOREFRONT,
            consumer: "orders",
            message_id: id("msg"),
            event_type,
            order: Some(self.number.clone()),
            payload: json!({ "number": self.number, "sku": sku(), "quantity": quantity }),
        }
    }

    pub fn payment(&self) -> Delivery {
        let (message_id, event_type) = (id("evt"), "payment_intent.succeeded");
        let currency = ["usd", "usd", "usd", "usd", "eur", "gbp"].choose(&mut rand::rng());
        let amount = rand::random_range(5..360) * 100 - 1;
        let object = json!({ "id": id("pi"), "amount": amount, "currency": currency, "description": self.number });
        Delivery {
            tenant: self.tenant,
            source: STRIPE,
            consumer: "payments",
            payload: json!({ "id": message_id, "type": event_type, "account": self.tenant, "data": { "object": object } }),
            message_id,
            event_type,
            order: None,
        }
    }
}

pub fn stock(tenant: &'static str, event_type: &'static str) -> Delivery {
    Delivery {
        tenant,
        source: STOREFRONT,
        consumer: "stock",
        message_id: id("msg"),
        event_type,
        order: None,
        payload: json!({ "sku": sku(), "change": rand::random_range(-5..20) }),
    }
}

fn sku() -> String {
    format!("SKU-{}", rand::random_range(1000..1400))
}

fn id(prefix: &str) -> String {
    format!("{prefix}_{}{}", rand::random_range(1..4), Alphanumeric.sample_string(&mut rand::rng(), 13))
}
