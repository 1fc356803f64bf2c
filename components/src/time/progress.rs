//! A source's watermark, from those of its partitions. It reads no clock and never moves back.
//!
//! A checkpoint has the watermark under the empty key, and each partition that has had records under its origin.

use std::collections::HashMap;

use orientstream_runtime::{Changes, Entry, Failure};

use super::partition::{Doubt, Partition};
use crate::places::origin_of;
use crate::stored::{put, take};

#[derive(Default)]
pub struct Progress {
    partitions: Vec<Partition>,
    /// Those of earlier runs that the spout has not announced. They may be gone, so they hold nothing back.
    remembered: HashMap<Option<u64>, Partition>,
    max_delay: i64,
    watermark: Option<i64>,
    saved_watermark: Option<i64>,
}

impl Progress {
    pub fn new(max_delay: i64) -> Self {
        Self { max_delay, ..Self::default() }
    }

    pub fn watermark(&self) -> i64 {
        self.watermark.unwrap_or(i64::MIN)
    }

    pub fn is_idle(&self) -> bool {
        !self.partitions.is_empty() && self.partitions.iter().all(|partition| partition.idle)
    }

    pub fn raise_to(&mut self, watermark: i64) {
        self.watermark = self.watermark.max(Some(watermark));
    }

    fn number_of(&mut self, origin: Option<u64>) -> usize {
        let known = self.partitions.iter().position(|it| it.origin.is_none() || it.origin == origin);
        known.unwrap_or_else(|| {
            self.partitions.push(self.remembered.remove(&origin).unwrap_or_else(|| Partition::new(origin)));
            self.partitions.len() - 1
        })
    }

    /// The time of the slowest partition that is not idle, leaving one out.
    fn slowest(&self, except: Option<usize>) -> Option<i64> {
        let others = self.partitions.iter().enumerate().filter(|(at, it)| Some(*at) != except && !it.idle);
        others.map(|(_, partition)| partition.newest).min()
    }

    pub fn set_idle(&mut self, origin: Option<u64>, idle: bool) {
        let number = self.number_of(origin);
        self.partitions[number].idle = idle;
        // Taking the fastest when all are idle makes the order in which they fell silent irrelevant.
        let fastest = || self.partitions.iter().chain(self.remembered.values()).map(|it| it.newest).max();
        if let Some(time) = self.slowest(None).or_else(fastest).filter(|_| idle) {
            self.raise_to(time.saturating_sub(self.max_delay));
        }
    }

    /// Takes in records, and calls `before` with the watermark just before each.
    pub fn observe(&mut self, places: &[u64], times: &[i64], doubt: Doubt, mut before: impl FnMut(i64)) {
        let (mut times, mut watermark) = (times.iter(), self.watermark());
        for run in places.chunk_by(|one, next| origin_of(*one) == origin_of(*next)) {
            let number = self.number_of(Some(origin_of(run[0])));
            let others = self.slowest(Some(number)).unwrap_or(i64::MAX);
            let partition = &mut self.partitions[number];
            partition.unsaved = true;
            for time in times.by_ref().take(run.len()) {
                before(watermark);
                partition.observe(*time, doubt);
                watermark = watermark.max(partition.newest.min(others).saturating_sub(self.max_delay));
            }
        }
        self.raise_to(watermark);
    }

    /// A time that was not believed, if there has been one since the last call.
    pub fn take_stray(&mut self) -> Option<i64> {
        self.partitions.iter_mut().filter_map(|partition| partition.stray.take()).max()
    }

    pub fn save(&mut self, changes: &mut Changes) {
        if self.watermark == self.saved_watermark && !self.partitions.iter().any(|it| it.unsaved) {
            return;
        }
        let (mut changes, mut key) = (changes.update(0), Vec::new());
        changes.put_with(&[], |out| put(out, &self.watermark));
        self.saved_watermark = self.watermark;
        for partition in self.partitions.iter_mut().filter(|partition| partition.unsaved) {
            partition.unsaved = false;
            key.clear();
            put(&mut key, &partition.origin);
            changes.put_with(&key, |out| partition.save(out));
        }
    }

    /// Among shards' values for one entry: the slowest watermark, and a partition as its own reader left it.
    pub fn choose(key: &[u8], values: &[&[u8]]) -> usize {
        let all = 0..values.len();
        let chosen = match key.is_empty() {
            true => all.min_by_key(|at| take::<Option<i64>>(&mut { values[*at] }).ok()),
            false => all.max_by_key(|at| take::<i64>(&mut { values[*at] }).ok()),
        };
        chosen.unwrap_or(0)
    }

    pub fn restore(&mut self, entries: &[Entry]) -> Result<(), Failure> {
        for &(mut key, mut value) in entries {
            if key.is_empty() {
                self.watermark = take(&mut value)?;
                self.saved_watermark = self.watermark;
            } else {
                let origin = take(&mut key)?;
                self.remembered.insert(origin, Partition::restore(origin, value)?);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::places::Places;

    #[test]
    fn the_slowest_partition_that_is_not_idle_sets_the_watermark() {
        let places = Places::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| places.origin(name.to_owned()).at(0));
        let mut progress = Progress::new(5);
        [a, b, c].into_iter().for_each(|place| progress.set_idle(Some(origin_of(place)), false));
        let (doubt, mut seen) = (Doubt { max_jump: 1000, future: 1000 }, Vec::new());
        progress.observe(&[a, b], &[100, 50], doubt, |_| {});
        assert_eq!(progress.watermark(), i64::MIN);

        progress.set_idle(Some(origin_of(c)), true);
        progress.observe(&[b, b, a], &[70, 200, 110], doubt, |watermark| seen.push(watermark));
        assert_eq!((seen, progress.watermark()), (vec![45, 65, 95], 105));

        [b, a].into_iter().for_each(|place| progress.set_idle(Some(origin_of(place)), true));
        assert_eq!((progress.is_idle(), progress.watermark()), (true, 195));
    }

    #[test]
    fn a_restored_partition_holds_time_back_once_it_is_announced() {
        // The watermark 5, and origins 0 to 2 at the times 10, 60 and 20.
        let stored: [Entry; 4] =
            [(&[1, 1], &[120, 0]), (&[], &[1, 10]), (&[1, 0], &[20, 0]), (&[1, 2], &[40, 0])];
        let mut progress = Progress::new(5);
        progress.restore(&stored).unwrap();
        assert_eq!((progress.is_idle(), progress.watermark()), (false, 5));

        [1, 2].into_iter().for_each(|origin| progress.set_idle(Some(origin), false));
        progress.set_idle(Some(3), true);
        assert_eq!(progress.watermark(), 15);
        progress.set_idle(Some(2), true);
        assert_eq!(progress.watermark(), 55);
        assert!(progress.restore(&[(&[1, 0], &[20])]).is_err());
    }
}
