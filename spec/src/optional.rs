//! Optional queries: what they do about input that they had no room for, and how much of it they cover.

use serde::{Deserialize, Serialize};

use crate::choice_setting;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OptionalMode {
    /// It records the gaps.
    Skip,
    /// It falls behind, and reads on when there is room.
    CatchUp,
}

choice_setting!(OptionalMode { "skip" => OptionalMode::Skip, "catch_up" => OptionalMode::CatchUp });

impl OptionalMode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::CatchUp => "catch_up",
        }
    }
}

/// Every record that has come is counted in one of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// It has read them.
    pub records: u64,
    /// It never will.
    pub missed: u64,
    /// It has yet to.
    pub behind: u64,
}

impl Coverage {
    pub fn offered(&self) -> u64 {
        self.records + self.missed + self.behind
    }

    /// The share that it has read.
    pub fn share(&self) -> f64 {
        share(self.records, self.offered())
    }
}

impl std::iter::Sum for Coverage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            records: sum.records + one.records,
            missed: sum.missed + one.missed,
            behind: sum.behind + one.behind,
        })
    }
}

/// Consecutive records of one file spout or one partition that a query missed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub spout: String,
    /// The places of the first and the last of them.
    pub from: String,
    pub to: String,
    pub records: u64,
}

/// One optional query in one period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OptionalSample {
    pub sink: String,
    /// The blocks that it read. As in iBLOC's paper, each is one task.
    pub tasks: u64,
    /// The mean number of its executors that were at work.
    pub slots: f64,
    /// CPU seconds a second.
    pub cores: f64,
    pub state_bytes: u64,
    /// The records that came.
    pub offered: u64,
    /// The records that it read, which are more while it catches up.
    pub records: u64,
    /// Up to the end of the period.
    pub so_far: Coverage,
}

impl OptionalSample {
    /// The share of the period's input that `queries` kept up with. `None` if they were offered none.
    pub fn coverage(queries: &[Self]) -> Option<f64> {
        let kept_up = queries.iter().map(|query| query.records.min(query.offered)).sum();
        let offered = queries.iter().map(|query| query.offered).sum();
        (offered > 0).then(|| share(kept_up, offered))
    }
}

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 1.0 } else { part as f64 / whole as f64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_without_input_has_no_coverage() {
        let coverage = |offered| {
            let (sink, so_far) = (String::new(), Coverage { records: 5, missed: 0, behind: 900 });
            let (slots, cores) = (0.0, 0.0);
            let query =
                OptionalSample { sink, tasks: 1, slots, cores, state_bytes: 0, offered, records: 5, so_far };
            OptionalSample::coverage(&[query])
        };
        assert_eq!([0, 2, 20].map(coverage), [None, Some(1.0), Some(0.25)]);
    }
}
