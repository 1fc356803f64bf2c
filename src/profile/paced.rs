//! Replays what a topic holds at a chosen rate. Commits stop here, and never reach the topic's spout.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use orientstream_runtime::{Arrivals, Cut, Failure, Inlet, Read, Spout};

pub struct Paced {
    source: Box<dyn Spout>,
    clock: Arc<Clock>,
}

struct Clock {
    source: Arc<dyn Inlet>,
    started: Instant,
    /// `None` to read flat out.
    rate: Option<f64>,
    taken: AtomicU64,
}

impl Clock {
    fn due_at(&self, records: u64, rate: f64) -> Instant {
        self.started + Duration::from_secs_f64((records as f64 / rate).min(1e9))
    }

    fn due_by(&self, now: Instant, rate: f64) -> f64 {
        rate * now.saturating_duration_since(self.started).as_secs_f64()
    }
}

impl Paced {
    pub fn new(source: Box<dyn Spout>, rate: Option<f64>) -> Self {
        let clock = Clock { source: source.inlet(), started: Instant::now(), rate, taken: 0.into() };
        Self { source, clock: Arc::new(clock) }
    }
}

impl Spout for Paced {
    fn read(&mut self, cut: &Cut) -> Result<Read, Failure> {
        let (clock, mut max_records) = (&self.clock, cut.max_records);
        let taken = clock.taken.load(Relaxed);
        if let Some(rate) = clock.rate {
            let full = clock.due_at(taken + max_records as u64, rate);
            if !cut.stop.sleep_until(full.min(clock.due_at(taken + 1, rate) + cut.interval)) {
                return Ok(Read::Nothing);
            }
            let waiting = (clock.due_by(Instant::now(), rate) as u64).saturating_sub(taken);
            max_records = (waiting as usize).clamp(1, max_records);
        }
        let mut read = self.source.read(&Cut { max_records, interval: Duration::ZERO, ..*cut })?;
        match &mut read {
            Read::Block(block) => {
                let last = taken + block.batch.num_rows() as u64;
                clock.taken.store(last, Relaxed);
                if let Some(rate) = clock.rate {
                    block.available = (clock.due_at(last.min(taken + 1), rate), clock.due_at(last, rate));
                }
            }
            Read::Nothing if clock.source.arrivals(Instant::now()).backlog == 0 => return Ok(Read::End),
            Read::Nothing | Read::End | Read::Stop => {}
        }
        Ok(read)
    }

    fn idle_partitions(&self, after: Duration) -> Option<Vec<(u64, bool)>> {
        self.source.idle_partitions(after)
    }

    fn inlet(&self) -> Arc<dyn Inlet> {
        self.clock.clone()
    }
}

impl Inlet for Clock {
    fn arrivals(&self, now: Instant) -> Arrivals {
        let (real, taken) = (self.source.arrivals(now), self.taken.load(Relaxed));
        let Some(rate) = self.rate else { return real };
        let due = self.due_by(now, rate).min((taken + real.backlog) as f64);
        let backlog = (due as u64).saturating_sub(taken);
        let oldest = (backlog > 0).then(|| self.due_at(taken + 1, rate));
        Arrivals { received: Some((due, now)), backlog, oldest, bulk: false, ..real }
    }
}
