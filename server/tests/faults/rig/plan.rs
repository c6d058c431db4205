use std::time::Duration;

use super::Pooling;

#[derive(Clone, Copy)]
pub struct Plan {
    /// Decides the messages, the order of faults and their victims, but not where a signal lands.
    pub seed: u64,
    pub senders: usize,
    /// After each message of a sender.
    pub pause: Duration,
    pub max_backlog: i64,
    /// Aggregates in each tenant.
    pub accounts: u32,
    /// Of this many messages one fails once, and one is DEAD until it is requeued. Of this many
    /// deliveries two fail.
    pub trouble_one_in: u32,
    /// At the default of 2 s, a lease lasts twice as long.
    pub deadline: Duration,
    pub pooling: Option<Pooling>,
    /// Whether events go to each tenant's own endpoints.
    pub endpoints: bool,
    /// The binary of an earlier release, which installs the schema and runs until it is upgraded.
    pub released: Option<&'static str>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            seed: setting("POSTROOM_TEST_SEED", 1) as u64,
            senders: 8,
            pause: Duration::from_millis(40),
            max_backlog: 200,
            accounts: 5,
            trouble_one_in: 30,
            deadline: Duration::from_secs(2),
            pooling: None,
            endpoints: false,
            released: None,
        }
    }
}

impl Plan {
    pub fn is_pooled(&self, replica: usize) -> bool {
        self.pooling.is_some_and(|pooling| replica < pooling.replicas)
    }
}

pub fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
