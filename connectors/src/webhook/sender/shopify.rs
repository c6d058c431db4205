use base64::Engine;
use postroom::ingress::Content;

use super::request::{Request, required};
use crate::http::Problem;
use crate::webhook::signature::{BASE64, Keys};
use crate::webhook::{json, refusal};

const SIGNATURE: &str = "x-shopify-hmac-sha256";

const KEPT: &[&str] = &[
    "shopify-api-version",
    "shopify-event-id",
    "shopify-handle",
    "shopify-resource-id",
    "shopify-shop-domain",
    "shopify-triggered-at",
    "x-shopify-api-version",
    "x-shopify-event-id",
    "x-shopify-shop-domain",
    "x-shopify-triggered-at",
];

/// Newer deliveries drop the `X-` from every header.
fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.header(name).or_else(|| request.header(name.trim_start_matches("x-")))
}

pub(super) fn authenticate(request: &Request, keys: &Keys) -> Result<(), Problem> {
    let signature = header(request, SIGNATURE).ok_or_else(|| refusal::unsigned(SIGNATURE))?;
    keys.verify(&[&request.body], BASE64.decode(signature).ok())
}

pub(super) fn read(request: &Request) -> Result<Content, Problem> {
    // Not the event id, which the deliveries of several subscriptions share.
    let id = required(header(request, "x-shopify-webhook-id"), "`X-Shopify-Webhook-Id`")?;
    let content_type = request.header("content-type").map(str::to_owned);
    Ok(Content { content_type, ..request.content(id, &event_type(request)?, KEPT) })
}

/// A webhook's topic includes its action, as in `orders/create`. The topic of an Event is only the resource.
fn event_type(request: &Request) -> Result<String, Problem> {
    let topic = required(header(request, "x-shopify-topic"), "`X-Shopify-Topic`")?;
    if topic.contains('/') {
        return Ok(topic.to_owned());
    }
    let action = json::field(&request.body, "/action").or_else(|| header(request, "x-shopify-action").map(Into::into));
    Ok(action.map_or_else(|| topic.to_owned(), |action| format!("{topic}.{action}")))
}
