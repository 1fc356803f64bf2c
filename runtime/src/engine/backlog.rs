//! Under a short SLO, flushing can cost so much that a backlog never drains. So results are held for longer while
//! there is one, when they are late in any case.

use std::time::{Duration, Instant};

/// The share of the time that a backlog has lasted, so that a brief one delays little.
const SHARE_HELD: f64 = 0.5;
/// Longer saves little more.
const LONGEST_HOLD: Duration = Duration::from_millis(50);
/// A read that waits no longer for its first record has found it there.
const NO_WAIT: Duration = Duration::from_micros(500);

/// How a read went.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub is_full: bool,
    /// For its first record.
    pub waited: Duration,
}

/// For how long a spout has had more than the topology takes.
#[derive(Default)]
pub struct Backlog {
    since: Option<Instant>,
}

impl Backlog {
    /// A full block alone shows none: a slow operator's may be a single record.
    pub fn note_read(&mut self, reading: Reading, has_earlier_work: bool, now: Instant) {
        let is_behind = reading.is_full && reading.waited <= NO_WAIT && has_earlier_work;
        self.since = is_behind.then(|| self.since.unwrap_or(now));
    }

    /// What it adds to the hold that the SLO allows.
    pub fn extra_hold(&self, allowed: Duration, now: Instant) -> Duration {
        let lasted = self.since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since));
        lasted.mul_f64(SHARE_HELD).min(LONGEST_HOLD).saturating_sub(allowed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);
    const BEHIND: Reading = Reading { is_full: true, waited: Duration::ZERO };

    fn lasting(time: Duration) -> (Backlog, Instant) {
        let (mut backlog, start) = (Backlog::default(), Instant::now());
        backlog.note_read(BEHIND, true, start);
        backlog.note_read(BEHIND, true, start + time);
        (backlog, start + time)
    }

    #[test]
    fn a_short_hold_grows_with_the_backlog_and_a_long_one_stays() {
        for (lasted, allowed, extra) in [(2, 1, 0), (20, 1, 9), (60_000, 1, 49), (60_000, 200, 0)] {
            let (backlog, now) = lasting(lasted * MS);
            assert_eq!(backlog.extra_hold(allowed * MS, now), extra * MS, "{lasted} {allowed}");
        }
    }

    #[test]
    fn it_is_over_once_the_spout_or_the_topology_runs_out() {
        let (short, awaited) = (Reading { is_full: false, ..BEHIND }, Reading { waited: 10 * MS, ..BEHIND });
        for (reading, has_earlier_work) in [(short, true), (awaited, true), (BEHIND, false)] {
            let (mut backlog, now) = lasting(1000 * MS);
            backlog.note_read(reading, has_earlier_work, now);
            assert_eq!(backlog.extra_hold(MS, now + 1000 * MS), Duration::ZERO);
        }
    }
}
