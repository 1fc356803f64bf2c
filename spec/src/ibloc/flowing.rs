//! Blocks that leave as they are cut.
//!
//! A record waits up to the interval β and is then processed, with its block, for `r·β·k`, where `r` is the
//! arrival rate and `k` the time per record. A latency target `l*` therefore gives `β = l* / (1 + r·k)`. The
//! default first takes the cost per block and a margin off `l*`.

use super::LOW_LOAD_SHARE;
use super::estimates::{Average, BlockCost};
use crate::manifest::BlockInterval;

const SHORTEST_INTERVAL_SECONDS: f64 = 0.0005;
/// Blocks may always be large enough for their fixed cost to be a tenth of their time, so a backlog drains.
const RECORDS_OVER_FIXED_COST: f64 = 9.0;

/// The block interval that meets `target` seconds at `rate` records a second.
pub fn interval(target: f64, rate: f64, seconds_per_record: f64) -> f64 {
    let load = rate * seconds_per_record;
    // Past saturation the backlog sets the latency, and smaller blocks would only add to the work.
    let load = if load.is_nan() { 0.0 } else { load.clamp(0.0, 3.0) };
    (target / (1.0 + load)).max(SHORTEST_INTERVAL_SECONDS)
}

/// Follows one spout's rate and costs, a second at a time.
#[derive(Clone, Debug)]
pub struct Controller {
    law: BlockInterval,
    target: f64,
    rate: Average,
    /// With the cost per block spread over its records, as the paper has it.
    seconds_per_record: Average,
    cost: Option<BlockCost>,
}

impl Controller {
    pub fn new(law: BlockInterval, target_seconds: f64) -> Self {
        Self {
            law,
            target: target_seconds,
            rate: Average::default(),
            seconds_per_record: Average::default(),
            cost: None,
        }
    }

    /// Takes in the arrival rate, the mean size of the blocks, and the time that they took for each record.
    pub fn observe(&mut self, rate: f64, records_a_block: f64, seconds_per_record: f64) {
        self.rate.observe(rate);
        self.seconds_per_record.observe(seconds_per_record);
        BlockCost::observe(
            &mut self.cost,
            records_a_block,
            records_a_block * seconds_per_record,
            self.target,
        );
    }

    /// What is left of the target for gathering and processing records.
    fn room(&self, cost: &BlockCost) -> f64 {
        (self.target - cost.per_block - cost.margin()).max(self.target / 2.0)
    }

    pub fn interval_seconds(&self) -> f64 {
        match (self.law, self.rate.0.zip(self.seconds_per_record.0), &self.cost) {
            (BlockInterval::Fixed(interval), ..) => interval.as_secs_f64(),
            (BlockInterval::Auto, Some((rate, _)), Some(cost)) => {
                interval(self.room(cost), rate, cost.per_record)
            }
            (BlockInterval::Paper, Some((rate, cost)), _) => interval(self.target, rate, cost),
            // With nothing measured, assume that the topology is fully loaded.
            _ => interval(self.target, 1.0, 1.0),
        }
    }

    /// The records at which a burst has filled a block, which is then cut early.
    pub fn most_records(&self) -> f64 {
        let cost = self.cost.as_ref().filter(|_| self.law == BlockInterval::Auto);
        cost.map_or(f64::MAX, |cost| {
            self.room(cost).max(RECORDS_OVER_FIXED_COST * cost.per_block) / cost.per_record
        })
    }

    /// The paper's classifier.
    pub fn load_is_low(&self) -> bool {
        self.interval_seconds() >= LOW_LOAD_SHARE * self.target
    }
}

#[cfg(test)]
mod tests {
    use super::super::estimates::tests::sizes;
    use super::*;

    fn trained(law: BlockInterval, per_block: f64) -> Controller {
        let mut controller = Controller::new(law, 1.0);
        sizes().for_each(|records| controller.observe(200.0, records, per_block / records + 0.002));
        controller
    }

    #[test]
    fn waiting_plus_processing_equals_the_target() {
        let beta = interval(0.6, 400.0, 0.002);
        assert!((beta + 400.0 * beta * 0.002 - 0.6).abs() < 1e-12);
    }

    #[test]
    fn the_default_takes_the_fixed_cost_and_the_margin_off_the_target() {
        let [default, paper] = [BlockInterval::Auto, BlockInterval::Paper].map(|law| trained(law, 0.1));
        assert!((default.interval_seconds() - (1.0 - 0.1 - 0.02) / (1.0 + 200.0 * 0.002)).abs() < 1e-3);
        assert!((paper.interval_seconds() - 1.0 / (1.0 + 200.0 * 0.003)).abs() < 1e-9);
    }

    #[test]
    fn a_burst_fills_a_block_at_what_fits_the_target_or_outweighs_the_fixed_cost() {
        assert!((trained(BlockInterval::Auto, 0.02).most_records() - 0.96 / 0.002).abs() < 1.0);
        assert!((trained(BlockInterval::Auto, 0.3).most_records() - 9.0 * 0.3 / 0.002).abs() < 10.0);
    }

    #[test]
    fn no_figure_gives_a_useless_interval() {
        let odd = [0.0, -1.0, f64::NAN, f64::INFINITY, 1e300, 1e-300, 1e-8, 1e11, 1.0];
        for law in [BlockInterval::Auto, BlockInterval::Paper] {
            let mut controller = Controller::new(law, 0.3);
            for at in 0..odd.len().pow(3) {
                let [rate, records, cost] = [0, 1, 2].map(|digit| odd[at / odd.len().pow(digit) % odd.len()]);
                controller.observe(rate, records, cost);
                assert!((0.0375..=0.3).contains(&controller.interval_seconds()), "{controller:?}");
                assert!(controller.most_records() > 0.0, "{controller:?}");
            }
        }
    }
}
