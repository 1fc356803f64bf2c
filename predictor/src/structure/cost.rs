//! Splits an operator's time into a cost per block and a cost per record.
//!
//! The total is a long average while it is steady, and follows a change within a few samples.
//! The split shows only when blocks of very different sizes have
//! been seen; until then all is put down to records, which errs towards more capacity.

use std::collections::BTreeMap;

use crate::steadiness::{Change, KEPT_WHILE_STEADY, Steadiness};

const KEPT: f64 = 0.6;
/// A smaller change is believed after this many samples.
const WITNESSES: u32 = 3;
/// Work that takes this many times the expected time is believed only when it happens twice in a row.
const SURPRISE: f64 = 1.5;
const LEAST_SIZE_RATIO: f64 = 3.0;
const LARGEST_BLOCK_SHARE: f64 = 0.95;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub seconds: f64,
    pub blocks: f64,
    pub records: f64,
}

impl Work {
    fn follow(&mut self, newer: Work, kept: f64) {
        self.seconds = kept * self.seconds + newer.seconds;
        self.blocks = kept * self.blocks + newer.blocks;
        self.records = kept * self.records + newer.records;
    }

    fn block_size(&self) -> f64 {
        self.records / self.blocks
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Cost {
    recent: Work,
    /// The last two or three samples, which take the place of `recent` after a change.
    latest: Work,
    pub steadiness: Steadiness,
    per_block: f64,
    doubted: Option<Work>,
    /// What a record cost operators of this kind elsewhere. It serves until the first measurement.
    pub inherited: Option<f64>,
    /// By the power of two of the block size.
    by_size: BTreeMap<i32, Work>,
}

impl Cost {
    pub fn is_known(&self) -> bool {
        self.recent.records > 0.0
    }

    /// `work` has records. With no blocks, all of its time is put down to them.
    pub fn learn(&mut self, work: Work) {
        let expected = self.per_block() * work.blocks + self.per_record() * work.records;
        let doubted = self.doubted.take();
        let change = self.steadiness.observe(work.seconds / work.records, expected / work.records, WITNESSES);
        if self.is_known() && work.seconds > SURPRISE * expected {
            let Some(first) = doubted else {
                self.doubted = Some(work);
                return;
            };
            if work.block_size() > self.recent.block_size() / 2.0 {
                // Smaller blocks do not explain it, so the costs themselves have changed.
                self.by_size.clear();
            }
            (self.recent, self.latest) = (first, first);
        }
        self.recent.follow(work, KEPT_WHILE_STEADY);
        self.latest.follow(work, if change == Some(Change::Rise) { KEPT / 2.0 } else { KEPT });
        if change.is_some() {
            self.recent = self.latest;
        }
        if work.blocks > 0.0 {
            self.by_size.entry(work.block_size().log2() as i32).or_default().follow(work, KEPT);
        }
        self.per_block = self.split();
    }

    pub fn per_block(&self) -> f64 {
        self.per_block
    }

    fn split(&self) -> f64 {
        let (Some(small), Some(large)) = (self.by_size.values().next(), self.by_size.values().next_back())
        else {
            return 0.0;
        };
        if large.block_size() < LEAST_SIZE_RATIO * small.block_size() || self.recent.blocks == 0.0 {
            return 0.0;
        }
        let time = |work: &Work| work.seconds / work.blocks;
        let slope = (time(large) - time(small)) / (large.block_size() - small.block_size());
        (time(small) - slope.max(0.0) * small.block_size())
            .clamp(0.0, LARGEST_BLOCK_SHARE * time(&self.recent))
    }

    pub fn per_record(&self) -> f64 {
        match self.is_known() {
            true => (self.recent.seconds - self.per_block() * self.recent.blocks) / self.recent.records,
            false => self.inherited.unwrap_or(0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(records: f64, per_record: f64) -> Work {
        Work { seconds: 3.0 * 1e-3 + records * per_record, blocks: 3.0, records }
    }

    #[test]
    fn two_block_sizes_separate_the_two_costs() {
        let mut cost = Cost::default();
        cost.learn(work(300.0, 1e-5));
        cost.learn(work(30_000.0, 1e-5));
        assert!((cost.per_block() - 1e-3).abs() < 1e-9);
        assert!((cost.per_record() - 1e-5).abs() < 1e-9);
    }

    #[test]
    fn a_rise_is_believed_the_second_time() {
        let mut cost = Cost::default();
        let estimates = [1.0, 3.0, 1.0, 3.0, 3.0].map(|per_record| {
            cost.learn(work(100.0, per_record));
            cost.per_record().round()
        });
        assert_eq!(estimates, [1.0, 1.0, 1.0, 1.0, 3.0]);
    }
}
