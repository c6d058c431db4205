use std::sync::Arc;

use postroom::ingress::{Delivery, Ingress, Reason};
use postroom::{ConsumerName, Postroom, Source};

use super::answer::{Answer, Receipt};
use super::tenancy::{Routing, Tenancy};
use crate::sources::payload_limit;
use crate::webhook::refusal::Refusal;
use crate::webhook::sender::{Received, Request};
use crate::webhook::signature::Keys;
use crate::webhook::{Sender, WebhookSource};
use crate::{Error, name};

/// Hashing and parsing a body larger than this would hold up the runtime's other tasks.
const INLINE_BYTES: usize = 128 << 10;

/// One webhook source, from a request's bytes to its receipts.
pub(super) struct Endpoint {
    pub name: Source,
    pub sender: Sender,
    pub max_bytes: usize,
    keys: Keys,
    consumers: Vec<ConsumerName>,
    tenancy: Tenancy,
    ordering_key_from: Option<String>,
    ingress: Ingress,
}

enum Opened {
    /// Each with the value of its tenant field.
    Deliveries(Vec<(Delivery, Option<String>)>),
    Challenge(String),
}

impl Endpoint {
    pub async fn new(postroom: &Postroom, source: WebhookSource) -> Result<Self, Error> {
        check_pointer("tenant_from", source.tenant_from.as_deref())?;
        check_pointer("ordering_key_from", source.ordering_key_from.as_deref())?;
        let ingress = postroom.ingress();
        Ok(Self {
            max_bytes: payload_limit(source.max_bytes, source.kind.default_max_bytes())?,
            keys: source.kind.keys(&source.secrets)?,
            tenancy: Tenancy::new(&ingress, &source).await?,
            name: source.name,
            sender: source.kind,
            consumers: source.consumers,
            ordering_key_from: source.ordering_key_from,
            ingress,
        })
    }

    /// Returns only once everything in the request is committed.
    pub async fn receive(self: Arc<Self>, request: Request) -> Result<Answer, Refusal> {
        let opened = if request.body.len() <= INLINE_BYTES {
            self.open(&request)
        } else {
            let endpoint = self.clone();
            let opening = tokio::task::spawn_blocking(move || endpoint.open(&request));
            opening.await.unwrap_or(Err(Refusal::Unavailable))
        };
        match opened? {
            Opened::Deliveries(deliveries) => Ok(self.store(deliveries).await?),
            Opened::Challenge(challenge) => Ok(Answer::Challenge(challenge)),
        }
    }

    fn open(&self, request: &Request) -> Result<Opened, Refusal> {
        let messages = match self.sender.receive(request, &self.keys)? {
            Received::Messages(messages) => messages,
            Received::Challenge(challenge) => return Ok(Opened::Challenge(challenge)),
        };
        let deliveries = messages.into_iter().map(|mut content| {
            let field = |pointer: Option<&str>| self.sender.field(&content, pointer?);
            let tenant_field = field(self.tenancy.pointer());
            content.ordering_key = field(self.ordering_key_from.as_deref()).map(name::fit);
            let delivery = Delivery {
                source: self.name.clone(),
                consumers: self.consumers.clone(),
                max_bytes: self.max_bytes,
                content,
            };
            (delivery, tenant_field)
        });
        Ok(Opened::Deliveries(deliveries.collect()))
    }

    async fn store(&self, deliveries: Vec<(Delivery, Option<String>)>) -> postroom::Result<Answer> {
        let mut receipts = Vec::new();
        let mut unrouted = Vec::new();
        for (delivery, tenant_field) in deliveries {
            match self.tenancy.route(tenant_field).await? {
                Routing::To(tenant) => receipts.extend(delivery.receipts(&tenant)?),
                Routing::Nowhere(why) => {
                    delivery.check()?;
                    unrouted.push((delivery, why));
                }
            }
        }

        let accepted = self.ingress.accept_all(receipts).await?;
        for (delivery, why) in &unrouted {
            self.ingress.set_aside(delivery, Reason::NoTenant, why).await?;
        }
        let receipts = (self.consumers.iter().cloned().cycle())
            .zip(accepted)
            .map(|(consumer, accepted)| Receipt { consumer, accepted });
        Ok(Answer::Stored { receipts: receipts.collect(), unrouted: !unrouted.is_empty() })
    }
}

fn check_pointer(field: &str, pointer: Option<&str>) -> Result<(), Error> {
    match pointer {
        Some(pointer) if !pointer.starts_with('/') => {
            Err(Error::setting(field, "must be a JSON pointer, such as /installation/id"))
        }
        _ => Ok(()),
    }
}
