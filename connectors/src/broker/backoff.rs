use std::time::Duration;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(5);

/// Pauses that double, between tries at something that is down.
pub(super) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new() -> Self {
        Self::up_to(LONGEST)
    }

    pub fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest }
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = self.longest.min(self.next * 2);
    }
}
