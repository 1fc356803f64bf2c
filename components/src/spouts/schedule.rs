//! When each record of a paced spout is due, in seconds from the start.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Schedule(Vec<Leg>);

/// How far a spout has got in its schedule.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Paced {
    pub seconds: f64,
    pub records: u64,
}

#[derive(Clone, Copy, Debug)]
struct Leg {
    start: f64,
    end: f64,
    rate: f64,
    /// The records due before it starts.
    before: f64,
}

/// Keeps a count that should be whole from rounding down.
const SLACK: f64 = 1e-6;

impl Schedule {
    /// From each step's seconds and rate. There is at least one, and the last may be infinite.
    pub fn new(steps: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let (mut start, mut before) = (0.0, 0.0);
        let leg = |(seconds, rate): (f64, f64)| {
            let leg = Leg { start, end: start + seconds, rate, before };
            (start, before) = (leg.end, before + seconds * rate);
            leg
        };
        Self(steps.into_iter().map(leg).collect())
    }

    /// Drops the part that lies before `paced`, and returns where that is. The time holds if the schedule
    /// has been edited, and the count does not.
    pub fn skip_to(&mut self, mut paced: Paced) -> Paced {
        let due = self.due_by(paced.seconds);
        if (due - paced.records as f64 - 0.5).abs() > 0.501 {
            paced.records = due as u64;
        }
        for leg in &mut self.0 {
            (leg.start, leg.end) = (leg.start - paced.seconds, leg.end - paced.seconds);
            leg.before -= paced.records as f64;
        }
        paced
    }

    pub fn end(&self) -> f64 {
        self.0.last().map_or(0.0, |leg| leg.end.max(0.0))
    }

    /// The records due by `seconds`, with the share of the next that has passed.
    pub fn due_by(&self, seconds: f64) -> f64 {
        let leg = self.0[self.0.partition_point(|leg| leg.start <= seconds).saturating_sub(1)];
        leg.before + (seconds.min(leg.end) - leg.start) * leg.rate + SLACK
    }

    /// When record number `index`, counted from 0, is due, if it ever is.
    pub fn due_at(&self, index: u64) -> Option<f64> {
        let count = index as f64 + 1.0;
        let leg = self.0.get(
            self.0.partition_point(|leg| leg.before + (leg.end - leg.start) * leg.rate + SLACK < count),
        )?;
        Some((leg.start + (count - leg.before) / leg.rate).min(leg.end).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_add_up_and_a_pause_delays_what_follows() {
        let schedule = Schedule::new([(10.0, 30.0), (5.0, 0.0), (0.1, 400.0)]);
        assert_eq!([1.0, 12.0, 99.0].map(|seconds| schedule.due_by(seconds) as u64), [30, 300, 340]);
        assert_eq!([29, 299, 300].map(|index| schedule.due_at(index)), [1.0, 10.0, 15.0025].map(Some));
        assert!(schedule.due_at(339).is_some() && schedule.due_at(340).is_none());
    }

    #[test]
    fn a_resumed_schedule_goes_on_from_its_time_with_nothing_overdue() {
        let resumed = |first_rate, seconds, records| {
            let mut schedule = Schedule::new([(10.0, first_rate), (5.0, 0.0), (1.0, 400.0)]);
            schedule.skip_to(Paced { seconds, records });
            [0.0, 1.0, 99.0].map(|seconds| schedule.due_by(seconds) as u64)
        };
        assert_eq!(resumed(30.0, 2.0, 60), [0, 30, 640]);
        assert_eq!(resumed(30.0, 2.0, 59), [1, 31, 641]);
        assert_eq!(resumed(30.0, 14.5, 300), [0, 200, 400]);
        assert_eq!(resumed(30.0, 16.0, 700), [0, 0, 0]);
        assert_eq!(resumed(1000.0, 2.0, 60), [0, 1000, 8400]);
    }
}
