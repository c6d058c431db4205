use base64::Engine;
use postroom::ingress::Content;

use super::request::{Request, required};
use crate::webhook::refusal::Refusal;
use crate::webhook::signature::{BASE64, Keys};

const SIGNATURE: &str = "x-shopify-hmac-sha256";

const KEPT: &[&str] = &[
    "shopify-api-version",
    "shopify-event-id",
    "shopify-shop-domain",
    "shopify-triggered-at",
    "x-shopify-api-version",
    "x-shopify-event-id",
    "x-shopify-shop-domain",
    "x-shopify-triggered-at",
];

pub(super) fn receive(request: &Request, keys: &Keys) -> Result<Content, Refusal> {
    // Newer deliveries drop the `X-` from every header.
    let header = |name: &str| {
        let newer = name.trim_start_matches("x-");
        request.header(name).or_else(|| request.header(newer))
    };
    let signature = header(SIGNATURE).ok_or(Refusal::Unsigned(SIGNATURE))?;
    keys.verify(&[&request.body], BASE64.decode(signature).ok())?;

    // Not the event id, which the deliveries of several subscriptions share.
    let id = required(header("x-shopify-webhook-id"), "`X-Shopify-Webhook-Id`")?;
    let topic = required(header("x-shopify-topic"), "`X-Shopify-Topic`")?;
    Ok(Content { content_type: request.header("content-type").map(str::to_owned), ..request.content(id, topic, KEPT) })
}
