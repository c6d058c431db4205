use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{EndpointRules, Event};
use crate::{Failure, Policy};

/// Somewhere to send events.
///
/// ```
/// use postroom::{Destination, Event, Failure, Relay};
///
/// struct Stdout;
///
/// impl Destination for Stdout {
///     async fn publish(&self, event: &Event) -> Result<(), Failure> {
///         println!("{} {}", event.id, event.event_type);
///         Ok(())
///     }
/// }
///
/// let relay = Relay::new("default", Stdout);
/// ```
pub trait Destination: Send + Sync + 'static {
    /// Returns `Ok` only once the other side has the event safely.
    ///
    /// It is called outside any transaction, concurrently for different aggregates and one at a time for
    /// each. It may be called again for an event that it has sent, and is dropped at the deadline.
    fn publish(&self, event: &Event) -> impl Future<Output = Result<(), Failure>> + Send;
}

/// Sends the events bound for one destination name, at least once and in order per aggregate.
#[derive(Clone)]
pub struct Relay {
    pub(crate) name: String,
    pub(crate) policy: Policy,
    pub(crate) endpoints: Option<EndpointRules>,
    pub(crate) publish: Arc<dyn Fn(Event) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>,
}

impl Relay {
    /// Serves the destination of this name.
    pub fn new(name: impl Into<String>, destination: impl Destination) -> Self {
        let destination = Arc::new(destination);
        Self {
            name: name.into(),
            policy: Policy::default(),
            endpoints: None,
            publish: Arc::new(move |event| {
                let destination = destination.clone();
                Box::pin(async move { destination.publish(&event).await })
            }),
        }
    }

    /// Sets concurrency, deadline and retries.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Gives the destination endpoints. Each event is then published once for each of its tenant's endpoints that
    /// subscribes to it, which [`Event::recipient`] names. The answers that the destination [records](Event::record)
    /// decide whether an endpoint is probed or disabled. The worker's handle needs a [`SecretKey`](crate::SecretKey).
    ///
    /// It also sets the policy to [`Policy::for_endpoints`]. `postroom_connectors` has such a relay ready.
    pub fn for_endpoints(self, rules: EndpointRules) -> Self {
        Self { endpoints: Some(rules), policy: Policy::for_endpoints(), ..self }
    }
}

impl fmt::Debug for Relay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Relay").field("name", &self.name).field("policy", &self.policy).finish_non_exhaustive()
    }
}
