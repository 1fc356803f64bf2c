//! The distribution of latency, measured a block at a time.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use orientstream_spec::Latency;

use super::block::Age;

/// A block's records are taken to have come evenly, and are recorded in this many steps at most.
const STEPS: f64 = 32.0;

/// In microseconds, to two significant digits.
pub struct Latencies(Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(2).expect("two digits are allowed"))
    }
}

impl Latencies {
    pub fn record(&mut self, age: Age, now: Instant) {
        let steps = age.records.ceil().clamp(1.0, STEPS);
        let (longest, spread) = (now - age.oldest, age.newest.saturating_duration_since(age.oldest));
        for step in 0..steps as u32 {
            // Each step counts at its slow end.
            let waited = longest.saturating_sub(spread.mul_f64(f64::from(step) / steps));
            let _ = self.0.record_n(waited.as_micros() as u64, (age.records / steps).round().max(1.0) as u64);
        }
    }

    /// Moves everything into `total`.
    pub fn drain_into(&mut self, total: &mut Latencies) {
        let _ = total.0.add(&self.0);
        self.0.reset();
    }

    /// `waiting` is the age of the oldest record that has not come out yet.
    pub fn summary(&self, waiting: Duration) -> Latency {
        let milliseconds = |quantile| self.0.value_at_quantile(quantile) as f64 / 1e3;
        let waiting = waiting.as_secs_f64() * 1e3;
        let p50_ms = if self.0.is_empty() { waiting } else { milliseconds(0.5) };
        Latency { p50_ms, p99_ms: milliseconds(0.99).max(waiting), max_ms: milliseconds(1.0).max(waiting) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_counts_for_each_of_its_records() {
        let start = Instant::now();
        let at = |milliseconds| start + Duration::from_millis(milliseconds);
        let mut latencies = Latencies::default();
        latencies.record(Age { oldest: at(0), newest: at(800), records: 3200.0 }, at(1000));
        latencies.record(Age { oldest: at(0), newest: at(0), records: 1.0 }, at(5000));
        let Latency { p50_ms, p99_ms, max_ms } = latencies.summary(Duration::ZERO);
        assert!(
            (p50_ms - 600.0).abs() < 35.0 && (p99_ms - 1000.0).abs() < 10.0 && (max_ms - 5000.0).abs() < 50.0
        );
    }

    #[test]
    fn a_stall_shows_although_nothing_comes_out() {
        assert_eq!(Latencies::default().summary(Duration::from_secs(3)).p99_ms, 3000.0);
    }
}
