//! Whether the topology keeps up, judged over consecutive samples.
//!
//! This decides what a sample can teach: latency says something of a configuration only when no backlog
//! is draining, and the rate of reading is its capacity only when one is.

use orientstream_spec::ibloc::Budget;
use orientstream_spec::{Configuration, Description, ExecutorSample, OperatorSample, Sample};

use crate::Load;
use crate::steadiness::Level;

/// An executor that is busy or blocked for less of the time than this is not what holds input back.
const IDLE_SHARE: f64 = 0.3;
const PROVING_SAMPLES: u32 = 120;

/// Each count is of consecutive samples, up to the latest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pressure {
    pub rate: f64,
    /// Records read a second, and the same at the sample before.
    pub read_rates: [f64; 2],
    pub bulk: bool,
    /// Unread records beyond those that wait for their block to be cut.
    pub excess_backlog: f64,
    /// Samples in this configuration with no excess backlog.
    pub calm: u32,
    /// Samples in this configuration spent flat out, on a backlog or on bulk input.
    pub saturated: u32,
    /// Saturated samples in which the backlog did not shrink.
    pub losing: u32,
    /// Samples in this configuration in which iBLOC wanted more slots than it has.
    pub pinned: u32,
    /// Samples with p99 over the SLO, in any configuration.
    pub late: u32,
    /// Settled samples with p99 over the SLO.
    pub slow: u32,
    /// There is a backlog although the executors are idle, so the trouble is at the source.
    pub starved: bool,
    /// The operator whose outside service fails a large share of its attempts.
    pub failing: Option<usize>,
    /// Samples since the configuration or the level of the load last changed.
    pub(crate) unchanged: u32,
    level: Level,
    configuration: Option<Configuration>,
}

impl Pressure {
    pub fn load(&self) -> Load {
        Load { rate: self.rate, bulk: self.bulk }
    }

    /// The rate without its noise.
    pub fn level(&self) -> f64 {
        self.level.mean
    }

    /// How far the rate strays from its level in a sample, as a share.
    pub fn noise(&self) -> f64 {
        self.level.noise()
    }

    pub fn is_idle(&self) -> bool {
        self.rate == 0.0 && self.excess_backlog == 0.0
    }

    /// Records that waited in a backlog have had time to leave, so latency reflects the configuration.
    pub fn is_settled(&self) -> bool {
        self.calm >= 3
    }

    /// This configuration has kept up for minutes.
    pub fn is_proven(&self) -> bool {
        self.calm >= PROVING_SAMPLES
    }

    /// `totals` has each operator's sum over its executors.
    pub(crate) fn observe(&mut self, topology: &Description, sample: &Sample, totals: &[ExecutorSample]) {
        let steady =
            !sample.redeployed && self.configuration.as_ref().is_none_or(|it| *it == sample.configuration);
        let count = |so_far: u32, holds: bool| if holds && steady { so_far.saturating_add(1) } else { 0 };
        let excess = excess_backlog(topology, sample);
        let behind = excess > 0.0;

        self.rate = sample.rate();
        self.bulk = sample.sources.iter().any(|source| source.bulk);
        self.unchanged = count(self.unchanged, !self.level.observe(self.rate));
        let read: u64 = sample.sources.iter().map(|source| totals[source.operator].records_in).sum();
        self.read_rates = [read as f64 / sample.period_seconds, self.read_rates[0]];
        self.failing = sample.operators.iter().zip(totals).position(|(it, total)| is_failing(it, total));
        self.starved = behind && sample.operators.iter().all(|it| is_idle(it, sample.period_seconds));
        let flat_out = (behind || self.bulk) && !self.starved && self.failing.is_none();
        self.calm = count(self.calm, !behind && !self.bulk);
        self.saturated = count(self.saturated, flat_out);
        self.losing = count(self.losing, flat_out && behind && excess >= self.excess_backlog);
        self.pinned = count(self.pinned, sample.jobs.as_ref().is_some_and(|jobs| jobs.pinned));
        let over = sample.latency.p99_ms > topology.slo.latency_seconds * 1e3;
        self.late = if over && !self.bulk { self.late.saturating_add(1) } else { 0 };
        self.slow = count(self.slow, over && self.is_settled());
        self.excess_backlog = excess;
        if !steady || self.configuration.is_none() {
            self.configuration = Some(sample.configuration.clone());
        }
    }
}

fn excess_backlog(topology: &Description, sample: &Sample) -> f64 {
    let stage = Budget::of(topology).stage;
    let paced = sample.sources.iter().filter(|source| !source.bulk);
    paced
        .map(|source| {
            let uncut = source.rate * stage.max(1.5 * source.block_interval_ms / 1e3);
            // A transaction marker leaves a lag of one on its partition.
            (source.backlog as f64 - uncut - f64::from(source.partitions.max(1))).max(0.0)
        })
        .sum()
}

fn is_idle(operator: &OperatorSample, period: f64) -> bool {
    operator.queued_records == 0
        && operator.executors.iter().all(|it| it.busy_seconds + it.blocked_seconds < IDLE_SHARE * period)
}

pub(crate) fn is_failing(operator: &OperatorSample, total: &ExecutorSample) -> bool {
    operator.retries > total.records_in / 2
}
