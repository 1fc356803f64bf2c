//! Backpressure between workers. A shard's own receivers hold its spouts back, which is enough while shards get equal
//! loads. One that gets far more would fall behind without limit, so its worker asks all to stop reading for a moment.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// One worker's.
#[derive(Debug, Default)]
pub struct Lag {
    /// The longest that a message has waited in a repartition topic.
    longest: Mutex<Duration>,
    held_until: Mutex<Option<Instant>>,
}

impl Lag {
    /// Since the last call.
    pub fn take_longest(&self) -> Duration {
        std::mem::take(&mut self.longest.lock())
    }

    pub fn hold_spouts(&self, length: Duration) {
        *self.held_until.lock() = Some(Instant::now() + length);
    }

    pub(crate) fn holds_spouts(&self) -> bool {
        self.held_until.lock().is_some_and(|until| Instant::now() < until)
    }

    pub(super) fn note(&self, waited: Duration) {
        let mut longest = self.longest.lock();
        *longest = waited.max(*longest);
    }
}
