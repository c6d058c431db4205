use postroom::ingress::Content;

use super::{Request, Scheme};
use crate::http::Problem;
use crate::webhook::json;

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

/// A webhook's topic includes its action, as in `orders/create`. The topic of an Event is only the resource.
pub(super) fn read(scheme: &Scheme, request: &Request) -> Result<Vec<Content>, Problem> {
    let mut events = scheme.events(request, KEPT)?;
    for event in events.iter_mut().filter(|event| !event.event_type.contains('/')) {
        let in_header = || scheme.header(request, "x-shopify-action").map(Into::into);
        if let Some(action) = json::field(&request.body, "/action").or_else(in_header) {
            event.event_type = format!("{}.{action}", event.event_type);
        }
    }
    Ok(events)
}
