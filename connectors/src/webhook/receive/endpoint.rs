use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use postroom::ingress::{Content, Delivery, Ingress, Reason, Router};
use postroom::{ConsumerName, Postroom, Source, Tenant};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::answer::{Answer, Receipt};
use super::tenancy::{Routing, Tenancy};
use crate::http::{Bodies, Problem, Upload};
use crate::sources::payload_limit;
use crate::webhook::refusal::BAD_SIGNATURE;
use crate::webhook::sender::{Received, Request};
use crate::webhook::signature::Keys;
use crate::webhook::{Sender, WebhookSource, json};
use crate::{Error, name};

const SET_ASIDE_WAIT: Duration = Duration::from_secs(10);
const RETRY_EVERY: Duration = Duration::from_millis(250);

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
    /// A flood of deliveries with no tenant holds one connection.
    setting_aside: Semaphore,
}

/// A delivery, with the value of its tenant field.
type Addressed = (Delivery, Option<String>);

enum Opened {
    Deliveries(Vec<Addressed>),
    Challenge(String),
}

impl Endpoint {
    pub async fn new(postroom: &Postroom, source: WebhookSource) -> Result<Self, Error> {
        if let Some(pointer) = &source.ordering_key_from {
            json::check_pointer("ordering_key_from", pointer)?;
        }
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
            setting_aside: Semaphore::new(1),
        })
    }

    /// Returns only once everything in the request is committed.
    pub async fn receive(self: Arc<Self>, bodies: Bodies, request: Request, upload: Upload) -> Result<Answer, Problem> {
        let endpoint = self.clone();
        match bodies.process(&upload, move |upload| endpoint.open(request, upload)).await? {
            Opened::Deliveries(deliveries) => Ok(self.store_patiently(&deliveries, &upload).await?),
            Opened::Challenge(challenge) => Ok(Answer::Challenge(challenge)),
        }
    }

    fn open(&self, request: Request, upload: &Upload) -> Result<Opened, Problem> {
        let mut request = self.authenticate(request, upload)?;
        let messages = match self.sender.read(&mut request)? {
            Received::Messages(messages) => messages,
            Received::Challenge(challenge) => return Ok(Opened::Challenge(challenge)),
        };
        let deliveries = messages.into_iter().map(|mut content| {
            content.tenant_value = self.tenancy.value_in(self.sender, &content);
            let tenant_field = self.tenancy.field(&request, &content);
            let ordering_key = self.ordering_key_from.as_ref().and_then(|from| self.sender.field(&content, from));
            content.ordering_key = ordering_key.map(name::fit);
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

    /// Returns the request with its body inflated. Some senders sign what they send, and others sign before their
    /// HTTP client compresses it.
    fn authenticate(&self, mut request: Request, upload: &Upload) -> Result<Request, Problem> {
        match self.sender.authenticate(&request, &self.keys) {
            Ok(()) => request.body = upload.inflated()?,
            Err(refusal) if refusal.code() == BAD_SIGNATURE && upload.is_compressed() && self.sender.signs_body() => {
                request.body = upload.inflated()?;
                self.sender.authenticate(&request, &self.keys)?;
            }
            Err(refusal) => return Err(refusal),
        }
        Ok(request)
    }

    async fn store_patiently(&self, deliveries: &[Addressed], upload: &Upload) -> postroom::Result<Answer> {
        let deadline = Instant::now() + self.sender.patience();
        let mut stored = self.store(deliveries, upload).await;
        while matches!(stored, Err(postroom::Error::Unavailable(_))) && Instant::now() + RETRY_EVERY < deadline {
            sleep(RETRY_EVERY).await;
            stored = timeout_at(deadline, self.store(deliveries, upload)).await?;
        }
        stored
    }

    async fn store(&self, deliveries: &[Addressed], upload: &Upload) -> postroom::Result<Answer> {
        let mut routings = HashMap::new();
        for (_, field) in deliveries {
            if !routings.contains_key(field) {
                routings.insert(field, upload.unless_evicted(self.tenancy.route(field.as_deref())).await??);
            }
        }

        let (mut receipts, mut unrouted, mut first_tenant) = (Vec::new(), Vec::new(), None);
        for (delivery, field) in deliveries {
            match &routings[field] {
                Routing::To(tenant) => {
                    first_tenant.get_or_insert(tenant);
                    receipts.extend(delivery.receipts(tenant)?);
                }
                Routing::Nowhere(why) => {
                    delivery.check()?;
                    unrouted.push((delivery, why));
                }
            }
        }

        first_tenant.map_or(Ok(()), |tenant| upload.keep_for(tenant))?;
        let accepted = self.ingress.accept_all(receipts).await?;
        for (delivery, why) in &unrouted {
            let _permit = upload.unless_evicted(timeout(SET_ASIDE_WAIT, self.setting_aside.acquire())).await??;
            self.ingress.set_aside(delivery, Reason::NoTenant, why).await?;
        }
        let receipts = (self.consumers.iter().cloned().cycle())
            .zip(accepted)
            .map(|(consumer, accepted)| Receipt { consumer, accepted });
        Ok(Answer::Stored { receipts: receipts.collect(), unrouted: !unrouted.is_empty() })
    }
}

impl Router for Endpoint {
    fn route<'a>(&'a self, content: &'a Content) -> BoxFuture<'a, postroom::Result<Option<Tenant>>> {
        Box::pin(async move {
            Ok(match self.tenancy.route(self.tenancy.value_in(self.sender, content).as_deref()).await? {
                Routing::To(tenant) => Some(tenant),
                Routing::Nowhere(_) => None,
            })
        })
    }
}
