use std::sync::{Arc, Mutex};

use postroom::{Destination, Event, Failure, Id};

type Verdict = dyn Fn(&Event) -> Result<(), Failure> + Send + Sync;

/// A destination that keeps what it accepts.
#[derive(Clone)]
pub struct Sink {
    verdict: Arc<Verdict>,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Sink {
    pub fn new() -> Self {
        Self::judging(|_| Ok(()))
    }

    pub fn judging(verdict: impl Fn(&Event) -> Result<(), Failure> + Send + Sync + 'static) -> Self {
        Self { verdict: Arc::new(verdict), events: Arc::default() }
    }

    pub fn events(&self) -> Vec<Event> {
        self.events.lock().unwrap().clone()
    }

    pub fn ids(&self) -> Vec<Id> {
        self.events().iter().map(|event| event.id).collect()
    }
}

impl Destination for Sink {
    async fn publish(&self, event: &Event) -> Result<(), Failure> {
        tokio::task::yield_now().await;
        (self.verdict)(event)?;
        self.events.lock().unwrap().push(event.clone());
        Ok(())
    }
}
