//! What has been measured of one operator.

use orientstream_spec::{
    Description, ExecutorSample, OperatorDescription, OperatorSample, Role, Routing, Sample, SourceSample,
};

use super::cost::{Cost, Work};
use super::ratio::Ratio;
use super::service::Service;
use super::smooth;
use super::spread::Spread;
use crate::pressure::is_failing;

/// With fewer records than this for each executor, chance looks like skew.
const RECORDS_TO_JUDGE_SKEW: f64 = 50.0;
const SKEW_KEPT: f64 = 0.8;

#[derive(Clone, Debug, Default)]
pub(super) struct Profile {
    pub cost: Cost,
    /// CPU seconds for each second of `cost`.
    pub cpu_share: f64,
    /// For each input, the records that arrive for each record that the operator behind it takes in.
    pub selectivity: Vec<Ratio>,
    /// A reader's part of all the records that the sources receive.
    pub share_of_input: f64,
    /// Records a second taken in, lately.
    pub rate: f64,
    /// Blocks a second: for each worker when they are shared, and otherwise for each executor.
    pub block_rate: f64,
    /// A keyed operator's, or a reader's.
    pub spread: Spread,
    /// What is behind a bolt that waits.
    pub service: Service,
    /// The most samples for which a window has lately been silent between two firings.
    pub cycle: u32,
    silence: u32,
    /// A sink's wait for one write, which adds latency but takes no capacity.
    pub wait_per_write: f64,
    /// A sink's wait for each record, known once it has held its input back.
    pub wait_per_record: f64,
    records_by_executor: Vec<f64>,
}

impl Profile {
    pub fn new(operator: &OperatorDescription, key_groups: u32) -> Self {
        let spread = Spread {
            pieces: if operator.routing == Routing::Keyed { key_groups } else { 0 },
            ..Spread::default()
        };
        Self { selectivity: vec![Ratio::default(); operator.inputs.len()], spread, ..Self::default() }
    }

    /// Past a service's knee, the measured time includes waiting for one's own other requests.
    pub fn per_record(&self) -> f64 {
        self.service.knee.and(self.service.usual_seconds).unwrap_or_else(|| self.cost.per_record())
    }

    /// `totals` has each operator's sum over its executors.
    pub fn learn(
        &mut self,
        topology: &Description,
        index: usize,
        sample: &Sample,
        totals: &[ExecutorSample],
    ) {
        let (operator, measured, total) =
            (&topology.operators[index], &sample.operators[index], totals[index]);
        let workers = sample.configuration.workers.max(1);
        let copies = |index: usize| sample.operators[index].executors.len() as f64;
        let distinct = match operator.routing {
            Routing::Broadcast => total.records_in as f64 / copies(index),
            Routing::Shared | Routing::Keyed => total.records_in as f64,
        };
        let streams = if operator.routing == Routing::Shared { f64::from(workers) } else { copies(index) };
        let (rate, block_rate) =
            (distinct / sample.period_seconds, total.blocks as f64 / streams / sample.period_seconds);
        if !self.cost.is_known() {
            (self.rate, self.block_rate) = (rate, block_rate);
        }
        smooth(&mut self.rate, rate);
        smooth(&mut self.block_rate, block_rate);
        for ((ratio, arrived), &input) in
            self.selectivity.iter_mut().zip(&measured.arrived).zip(&operator.inputs)
        {
            ratio.add(*arrived as f64, totals[input].records_in as f64);
        }
        if operator.routing == Routing::Keyed && !sample.redeployed {
            self.learn_skew(measured);
        }
        if let Some(window) = operator.window {
            self.learn_cycle(total.records_out > 0, window.slide);
        }
        // Time spent on retries measures an outage, and more executors would not end it.
        if total.records_in > 0 && !is_failing(measured, &total) {
            self.learn_cost(operator, &total);
            if operator.role == Role::Sink && operator.waits {
                self.learn_waits(&total, holds_input_back(operator, measured, sample, totals));
            } else if operator.role == Role::Bolt && operator.waits && !sample.redeployed {
                let (executors, records) = (measured.executors.len() as u32, total.records_in as f64);
                let is_widest = executors >= operator.bounds.max * topology.limits.workers;
                // Waits for `max_rate` are ours, and not the service's.
                if operator.max_rate.is_none_or(|most| rate < 0.7 * most) {
                    self.service.learn(executors, is_widest, rate, total.busy_seconds / records);
                }
            }
        }
    }

    pub fn learn_source(&mut self, source: &SourceSample, all_sources_rate: f64) {
        self.share_of_input = source.rate / all_sources_rate;
        let busiest = source.busiest_partition.map_or(0.0, |partition| partition.share);
        self.spread = Spread::seen(source.partitions, source.partitions.max(1), busiest);
    }

    fn learn_cycle(&mut self, fired: bool, slide: f64) {
        self.silence = (self.silence + 1).min(slide as u32);
        self.cycle = if fired { std::mem::take(&mut self.silence) } else { self.cycle.max(self.silence) };
    }

    /// `work` has records.
    pub fn inherit(&mut self, operator: &OperatorDescription, work: &ExecutorSample) {
        let mut other = Self::default();
        other.learn_cost(operator, work);
        (self.cost.inherited, self.cpu_share) = (Some(other.cost.per_record()), other.cpu_share);
    }

    fn learn_cost(&mut self, operator: &OperatorDescription, total: &ExecutorSample) {
        let (seconds, blocks) = match (operator.role, operator.waits) {
            (Role::Sink, true) => (total.cpu_seconds, total.blocks),
            // Each record is a request of its own, whatever block it came in.
            (Role::Bolt, true) => (total.busy_seconds, 0),
            _ => (total.busy_seconds, total.blocks),
        };
        let cpu_share = if seconds > 0.0 { (total.cpu_seconds / seconds).min(1.0) } else { 1.0 };
        if !self.cost.is_known() {
            self.cpu_share = cpu_share;
        }
        smooth(&mut self.cpu_share, cpu_share);
        self.cost.learn(Work { seconds, blocks: blocks as f64, records: total.records_in as f64 });
    }

    /// A sink writes more at once when loaded, so its waits say nothing of capacity until it saturates.
    fn learn_waits(&mut self, total: &ExecutorSample, saturated: bool) {
        let waited = (total.busy_seconds - total.cpu_seconds).max(0.0);
        smooth(&mut self.wait_per_write, waited / total.blocks.max(1) as f64);
        let per_record = waited / total.records_in as f64;
        self.wait_per_record = if saturated { per_record } else { self.wait_per_record.min(per_record) };
    }

    fn learn_skew(&mut self, measured: &OperatorSample) {
        let executors = measured.executors.len();
        if self.records_by_executor.len() != executors {
            self.records_by_executor = vec![0.0; executors];
        }
        for (records, executor) in self.records_by_executor.iter_mut().zip(&measured.executors) {
            *records = SKEW_KEPT * *records + executor.records_in as f64;
        }
        let total: f64 = self.records_by_executor.iter().sum();
        // One executor shows no skew, so what was seen with more is remembered.
        if executors > 1 && total >= RECORDS_TO_JUDGE_SKEW * executors as f64 {
            let busiest = self.records_by_executor.iter().copied().fold(0.0, f64::max) / total;
            self.spread = Spread::seen(self.spread.pieces, executors as u32, busiest);
        }
    }
}

fn holds_input_back(
    operator: &OperatorDescription,
    measured: &OperatorSample,
    sample: &Sample,
    totals: &[ExecutorSample],
) -> bool {
    let period = sample.period_seconds;
    measured.executors.iter().any(|executor| executor.busy_seconds > 0.7 * period)
        && operator.inputs.iter().any(|&input| totals[input].blocked_seconds > 0.2 * period)
}
