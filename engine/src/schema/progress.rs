use std::fmt;
use std::time::Duration;

/// Where an upgrade stands. It displays as a sentence.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MigrationProgress {
    /// The step under way, counted from 1. It is 0 while another migration is running.
    pub step: usize,
    /// How many steps this upgrade has.
    pub steps: usize,
    /// What the step does.
    pub name: String,
    /// How long the step has taken.
    pub elapsed: Duration,
    /// How many batches it has finished, if it works in batches.
    pub batches: u64,
    /// The process ids of the database sessions whose transactions it is waiting for.
    pub waiting_for: Vec<i32>,
}

impl fmt::Display for MigrationProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            0 => write!(f, "Waiting for another migration to end")?,
            step => write!(f, "Step {step} of {}: {}", self.steps, self.name)?,
        }
        if self.elapsed >= Duration::from_secs(1) {
            write!(f, ", {} s so far", self.elapsed.as_secs())?;
        }
        if self.batches > 0 {
            write!(f, ", in {} batches", self.batches)?;
        }
        if !self.waiting_for.is_empty() {
            let pids: Vec<_> = self.waiting_for.iter().map(i32::to_string).collect();
            write!(f, ". It is waiting for the open transaction of pid {}", pids.join(", "))?;
        }
        write!(f, ".")
    }
}
