//! Spaces out the requests of all of a lookup's executors.

use std::time::{Duration, Instant};

use orientstream_runtime::Stop;
use parking_lot::Mutex;

pub struct Pacer {
    gap: Duration,
    /// No request starts before this.
    next: Mutex<Instant>,
    /// Executors wait for their turn here, so that one which oversleeps cannot bunch up with the next.
    line: Mutex<()>,
}

impl Pacer {
    pub fn new(max_rate: Option<f64>) -> Self {
        let gap = max_rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
        Self { gap, next: Mutex::new(Instant::now()), line: Mutex::new(()) }
    }

    /// Waits until a request may start. Returns false if `abort` cut the wait short.
    pub fn await_turn(&self, abort: &Stop) -> bool {
        let _first_in_line = self.line.lock();
        while !abort.is_requested() {
            let (mut next, now) = (self.next.lock(), Instant::now());
            let turn = *next;
            if turn <= now {
                *next = now + self.gap;
                return true;
            }
            drop(next);
            abort.sleep_until(turn);
        }
        false
    }

    /// Holds every executor back, as the service has asked.
    pub fn pause(&self, pause: Duration) {
        let mut next = self.next.lock();
        *next = (Instant::now() + pause).max(*next);
    }
}
