use std::collections::{BTreeMap, BTreeSet};

use postroom::ingress::{ArrivalCounter, Delivery};
use postroom::{ConsumerName, EventTypes, Source};

use crate::Error;

/// A source's consumers, and the event types that each of them wants.
pub(crate) struct Consumers {
    source: Source,
    wants: Vec<(ConsumerName, EventTypes)>,
    counter: ArrivalCounter,
}

impl Consumers {
    pub fn new(
        source: &Source,
        names: &[ConsumerName],
        event_types: &BTreeMap<ConsumerName, EventTypes>,
        counter: &ArrivalCounter,
    ) -> Result<Self, Error> {
        if names.is_empty() {
            return Err(Error::setting("consumers", "must name at least one"));
        }
        if names.iter().collect::<BTreeSet<_>>().len() < names.len() {
            return Err(Error::setting("consumers", "names one twice"));
        }
        if let Some(stranger) = event_types.keys().find(|name| !names.contains(name)) {
            return Err(Error::setting(format!("event_types.{stranger}"), "is not one of this source's `consumers`"));
        }
        let wants = names.iter().map(|name| (name.clone(), event_types.get(name).cloned().unwrap_or_default()));
        Ok(Self { source: source.clone(), wants: wants.collect(), counter: counter.clone() })
    }

    pub fn wanting(&self, event_type: &str) -> Vec<ConsumerName> {
        self.wants.iter().filter(|(_, types)| types.matches(event_type)).map(|(name, _)| name.clone()).collect()
    }

    /// Counts a message for each consumer that did not get it. Call it once the message can be acknowledged.
    pub fn count_unwanted(&self, delivery: &Delivery) {
        for (name, _) in self.wants.iter().filter(|(name, _)| !delivery.consumers.contains(name)) {
            self.counter.unwanted(&self.source, name, &delivery.content.event_type);
        }
    }
}
