//! Spaces out the requests of all of a lookup's executors, in all regions.

use std::time::{Duration, Instant};

use orientstream_runtime::Stop;
use parking_lot::Mutex;

pub struct Pacer {
    gap: Duration,
    /// No request starts before the first, and none of an optional query before the second.
    next: Mutex<[Instant; 2]>,
    /// Executors wait for their turn here, so that one which oversleeps cannot bunch up with the next.
    lines: [Mutex<()>; 2],
}

impl Pacer {
    pub fn new(max_rate: Option<f64>) -> Self {
        let gap = max_rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
        Self { gap, next: Mutex::new([Instant::now(); 2]), lines: Default::default() }
    }

    /// Waits until a request may start. One that `gives_way` takes only turns that the primary has left unused.
    /// Returns false if `abort` cut the wait short.
    pub fn await_turn(&self, abort: &Stop, gives_way: bool) -> bool {
        let _first_in_line = self.lines[usize::from(gives_way)].lock();
        while !abort.is_requested() {
            let (mut next, now) = (self.next.lock(), Instant::now());
            let mut turn = next[usize::from(gives_way)];
            if turn <= now && gives_way && !self.gap.is_zero() && self.lines[0].is_locked() {
                turn = now + self.gap;
            } else if turn <= now {
                *next = [now + self.gap, now + self.gap * if gives_way { 1 } else { 2 }];
                return true;
            }
            drop(next);
            abort.sleep_until(turn);
        }
        false
    }

    /// Holds every executor back, as the service has asked.
    pub fn pause(&self, pause: Duration) {
        self.next.lock().iter_mut().for_each(|next| *next = (Instant::now() + pause).max(*next));
    }
}
