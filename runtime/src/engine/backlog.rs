//! Under a short SLO, flushing can cost so much that a backlog never drains. So results are held for longer while
//! there is one, when they are late in any case.

use std::time::{Duration, Instant};

/// The share of the time that a backlog has lasted, so that a brief one delays little.
const SHARE_HELD: f64 = 0.5;
/// Longer saves little more.
const LONGEST_HOLD: Duration = Duration::from_millis(50);

/// For how long a spout has had more than the topology takes.
#[derive(Default)]
pub struct Backlog {
    since: Option<Instant>,
}

impl Backlog {
    /// A full block alone shows none: a slow operator's may be a single record.
    pub fn note_read(&mut self, is_full: bool, has_earlier_work: bool, now: Instant) {
        self.since = (is_full && has_earlier_work).then(|| self.since.unwrap_or(now));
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

    fn lasting(time: Duration) -> (Backlog, Instant) {
        let (mut backlog, start) = (Backlog::default(), Instant::now());
        backlog.note_read(true, true, start);
        backlog.note_read(true, true, start + time);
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
        for (is_full, has_earlier_work) in [(false, true), (true, false)] {
            let (mut backlog, now) = lasting(1000 * MS);
            backlog.note_read(is_full, has_earlier_work, now);
            assert_eq!(backlog.extra_hold(MS, now + 1000 * MS), Duration::ZERO);
        }
    }
}
