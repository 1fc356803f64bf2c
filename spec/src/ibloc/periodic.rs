//! Blocks that are released together as one job each period τ, each block a task on one of C slots.
//!
//! The paper's law fixes the interval beforehand: `β = l* / (r̂·k̂)`, kept between `τ/C` and `φ·τ`. The default
//! waits until the job's records are all there, and divides them into the fewest blocks that end in time.

use super::LOW_LOAD_SHARE;
use super::estimates::{Average, BlockCost};
use crate::manifest::BlockInterval;

/// The paper's φ.
pub const LONGEST_SHARE: f64 = 0.8;
const HUGE_BLOCK_RECORDS: f64 = 50_000.0;
/// Costs say little of a huge block with this many times the records of the last.
const FAR_LARGER: f64 = 4.0;

#[derive(Clone, Debug)]
pub struct JobController {
    law: BlockInterval,
    period: f64,
    target: f64,
    rate: Average,
    seconds_per_record: Average,
    cost: Option<BlockCost>,
    /// On the last job's busiest slot.
    last_records: f64,
}

impl JobController {
    pub fn new(law: BlockInterval, period: f64, target: f64) -> Self {
        Self {
            law,
            period,
            target,
            rate: Average::default(),
            seconds_per_record: Average::default(),
            cost: None,
            last_records: 0.0,
        }
    }

    /// Takes in the records of one period.
    pub fn observe_period(&mut self, records: f64) {
        self.rate.observe(records / self.period);
    }

    /// Takes in a job that ran for `seconds`, with `records` on its busiest slot.
    pub fn observe_job(&mut self, records: f64, seconds: f64) {
        self.last_records = records;
        self.seconds_per_record.observe(seconds / records);
        BlockCost::observe(&mut self.cost, records, seconds, self.target);
    }

    /// The interval at which spouts cut the job's blocks. `None` for the default, which cuts them itself.
    pub fn interval_seconds(&self, slots: u32) -> Option<f64> {
        match self.law {
            BlockInterval::Auto => None,
            BlockInterval::Paper => Some(self.papers_interval(slots)),
            BlockInterval::Fixed(interval) => Some(interval.as_secs_f64()),
        }
    }

    fn papers_interval(&self, slots: u32) -> f64 {
        let load = match (self.rate.0, self.seconds_per_record.0) {
            (Some(0.0), _) => 0.0,
            (Some(rate), Some(cost)) => rate * cost,
            // With nothing measured, it takes every slot.
            _ => f64::INFINITY,
        };
        (self.target / load).max(self.period / f64::from(slots.max(1))).min(LONGEST_SHARE * self.period)
    }

    /// The paper's classifier.
    pub fn load_is_low(&self, slots: u32) -> bool {
        self.papers_interval(slots) >= LOW_LOAD_SHARE * LONGEST_SHARE * self.period
    }

    /// The slots that would end a job of `records` in time, when it is already `late` by so many seconds. It may
    /// be more than there are. `None` until a job has been measured.
    pub fn slots_wanted(&self, records: f64, late: f64) -> Option<u32> {
        let cost = self.cost.as_ref()?;
        let room = self.target - late - cost.per_block - cost.margin();
        Some(if room > 0.0 { ((cost.per_record * records / room).ceil() as u32).max(1) } else { u32::MAX })
    }

    /// How many blocks a job is divided into. `None` leaves it in the pieces that were read, which take every slot:
    /// they need no copying, and even out the cores.
    pub fn blocks(&self, records: f64, wanted: Option<u32>, slots: u32) -> Option<usize> {
        let blocks = wanted.map_or(slots, |wanted| wanted.min(slots));
        let each = records / f64::from(blocks);
        (each < HUGE_BLOCK_RECORDS || (blocks < slots && each < FAR_LARGER * self.last_records))
            .then_some(blocks as usize)
    }

    /// How long `records` would keep all the slots busy.
    pub fn seconds_for(&self, records: f64, slots: u32) -> Option<f64> {
        Some(self.cost.as_ref()?.per_record * records / f64::from(slots.max(1)))
    }
}

#[cfg(test)]
mod tests {
    use super::super::estimates::tests::sizes;
    use super::*;

    const SLOTS: u32 = 18;

    fn paper_at(rate: f64) -> JobController {
        let mut controller = JobController::new(BlockInterval::Paper, 1.0, 1.0);
        controller.observe_period(rate);
        controller.observe_job(10_000.0, 0.5);
        controller
    }

    #[test]
    fn the_papers_law_keeps_between_its_bounds() {
        // k is 50 µs, so 100,000 a second need five slots.
        for (rate, beta) in [(0.0, 0.8), (20_000.0, 0.8), (100_000.0, 0.2), (1e6, 1.0 / 18.0)] {
            assert!((paper_at(rate).interval_seconds(SLOTS).unwrap() - beta).abs() < 1e-12);
        }
        assert_eq!(paper_at(1e6).interval_seconds(1), Some(0.8));
    }

    #[test]
    fn the_load_is_low_from_nine_tenths_of_the_upper_bound() {
        // 0.72 s is reached at 27,778 a second.
        assert_eq!([27_700.0, 27_800.0].map(|rate| paper_at(rate).load_is_low(SLOTS)), [true, false]);
    }

    #[test]
    fn no_input_is_a_low_load_although_no_cost_is_known() {
        let mut controller = JobController::new(BlockInterval::Paper, 1.0, 1.0);
        assert!(!controller.load_is_low(SLOTS));
        controller.observe_period(0.0);
        assert!(controller.load_is_low(SLOTS));
    }

    #[test]
    fn huge_blocks_are_made_only_to_spare_a_slot_and_near_a_size_that_was_measured() {
        let mut controller = JobController::new(BlockInterval::Auto, 1.0, 1.0);
        controller.observe_job(40_000.0, 0.02);
        let jobs = [(80e3, 3), (120e3, 2), (120e3, 1), (1e6, 1)];
        let blocks = jobs.map(|(records, wanted)| controller.blocks(records, Some(wanted), 2));
        assert_eq!(blocks, [Some(2), None, Some(1), None]);
    }

    #[test]
    fn the_default_takes_the_fewest_slots_that_end_in_time() {
        let mut controller = JobController::new(BlockInterval::Auto, 1.0, 1.0);
        assert_eq!(controller.slots_wanted(100.0, 0.0), None);
        sizes().for_each(|records| controller.observe_job(records, 0.1 + 0.002 * records));
        // A slot has 1 − 0.1 − 0.02 s, which is 440 records, and half a second late it has 190.
        let wanted = [(0.0, 0.0), (435.0, 0.0), (445.0, 0.0), (4390.0, 0.0), (4390.0, 0.5), (1.0, 0.9)];
        assert_eq!(
            wanted.map(|(records, late)| controller.slots_wanted(records, late).unwrap()),
            [1, 1, 2, 10, 24, u32::MAX]
        );
    }

    /// Each job's latency on a simulated clock. A block costs 50 ms and 1 ms a record, and jobs run one at a time.
    fn latencies(law: BlockInterval, rates: impl Iterator<Item = f64>) -> Vec<f64> {
        let (mut controller, mut late) = (JobController::new(law, 1.0, 1.0), 0.0);
        let job = |records: f64| {
            let blocks = match controller.interval_seconds(SLOTS) {
                Some(beta) => 1.0 / beta,
                None => {
                    controller.slots_wanted(records, late).map_or(SLOTS, |wanted| wanted.min(SLOTS)).into()
                }
            };
            let seconds = 0.05 + 0.001 * records / blocks;
            controller.observe_period(records);
            controller.observe_job(records / blocks, seconds);
            let latency = late + seconds;
            late = (latency - 1.0).max(0.0);
            latency
        };
        rates.map(job).collect()
    }

    #[test]
    fn a_step_costs_the_default_no_job_and_leaves_the_papers_law_behind_for_good() {
        let step = || [1000.0; 10].into_iter().chain([13_000.0; 30]);
        assert!(latencies(BlockInterval::Auto, step()).iter().all(|latency| *latency <= 1.0));
        assert!(latencies(BlockInterval::Paper, step())[10..].iter().all(|latency| *latency > 10.0));
    }

    #[test]
    fn the_default_drains_a_backlog_on_every_slot() {
        let rates = [9000.0; 10].into_iter().chain([40_000.0]).chain([9000.0; 10]);
        let latencies = latencies(BlockInterval::Auto, rates);
        // The burst takes 2.272 s, and each job after it 0.55 s of its period.
        for (job, expected) in [(10, 2.272), (11, 1.822), (12, 1.372)] {
            assert!((latencies[job] - expected).abs() < 1e-3, "{latencies:?}");
        }
        assert!(latencies[13..].iter().all(|latency| *latency <= 1.0));
    }

    #[test]
    fn no_figure_gives_a_useless_interval() {
        let odd = [0.0, -1.0, f64::NAN, f64::INFINITY, 1e300, 1e-300, 1.0];
        let mut controller = JobController::new(BlockInterval::Paper, 1.0, 1.0);
        for (first, second) in odd.iter().flat_map(|first| odd.map(|second| (*first, second))) {
            assert!(
                (1.0 / 18.0..=0.8).contains(&controller.interval_seconds(SLOTS).unwrap()),
                "{controller:?}"
            );
            assert_ne!(controller.slots_wanted(first, second), Some(0));
            controller.observe_period(first);
            controller.observe_job(first, second);
        }
    }
}
