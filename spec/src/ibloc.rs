//! iBLOC's control law for blocks that leave as they are cut, and the split of the SLO that it aims at.
//!
//! A record waits up to the interval β and is then processed, with its block, for `r·β·k`, where `r` is
//! the arrival rate and `k` the time per record. A latency target `l*` therefore gives
//! `β = l* / (1 + r·k)`. Whatever the inputs, an interval is finite and above zero.

use crate::{Description, Role};

/// The share of the SLO spent on purpose. The rest absorbs queueing and rises in the load.
const PLANNED_SHARE: f64 = 0.6;
/// Holding records for longer saves nothing that can be measured.
const LONGEST_STAGE_SECONDS: f64 = 2.0;
/// The time between checkpoints where no output waits for them.
const UNHURRIED_COMMIT_SECONDS: f64 = 1.0;
const SHORTEST_INTERVAL_SECONDS: f64 = 0.0005;
/// The weight of the newest period in the estimates of `r` and `k`.
const FORGETTING: f64 = 0.5;

/// How the latency SLO is shared out, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    /// `l*` for a spout's blocks.
    pub stage: f64,
    /// The longest hold for each operator that holds results.
    pub hold: f64,
    /// The time between checkpoints.
    pub commit: f64,
    /// The estimated work that a queue or a block may hold.
    pub queue: f64,
    /// The estimated work that an executor takes on at once.
    pub task: f64,
}

impl Budget {
    pub fn of(topology: &Description) -> Self {
        let mut holds_so_far: Vec<u32> = Vec::new();
        for operator in &topology.operators {
            let upstream = operator.inputs.iter().map(|&input| holds_so_far[input]).max().unwrap_or(0);
            holds_so_far.push(upstream + u32::from(operator.holds));
        }
        let holding_stages = holds_so_far.into_iter().max().unwrap_or(0);
        let budget = Self::new(topology.slo.latency_seconds, holding_stages);
        if !topology.operators.iter().any(|operator| operator.holds && operator.role == Role::Sink) {
            return budget;
        }
        // A barrier flushes every stage on its way, so one wait for it takes the place of all their holds.
        let commit = budget.stage * f64::from(holding_stages);
        Self { hold: commit, commit, ..budget }
    }

    /// `holding_stages` counts the operators that hold results, on the path that has most of them.
    pub fn new(slo_seconds: f64, holding_stages: u32) -> Self {
        let stage = (PLANNED_SHARE * slo_seconds / f64::from(1 + holding_stages)).min(LONGEST_STAGE_SECONDS);
        Self {
            stage,
            hold: stage,
            commit: UNHURRIED_COMMIT_SECONDS,
            queue: (slo_seconds / 4.0).min(1.0),
            task: (slo_seconds / 20.0).min(0.05),
        }
    }
}

/// The block interval that meets `target` seconds at `rate` records a second.
pub fn interval(target: f64, rate: f64, seconds_per_record: f64) -> f64 {
    let load = rate * seconds_per_record;
    // Past saturation the backlog sets the latency, and smaller blocks would only add to the work.
    let load = if load.is_nan() { 0.0 } else { load.clamp(0.0, 3.0) };
    (target / (1.0 + load)).max(SHORTEST_INTERVAL_SECONDS)
}

/// Follows one spout's rate and cost per record, a period at a time.
#[derive(Clone, Debug)]
pub struct Controller {
    target: f64,
    rate: Option<f64>,
    seconds_per_record: Option<f64>,
}

impl Controller {
    pub fn new(target_seconds: f64) -> Self {
        Self { target: target_seconds, rate: None, seconds_per_record: None }
    }

    /// Takes in one period. A figure that is not a finite number leaves its estimate as it was.
    pub fn observe(&mut self, rate: f64, seconds_per_record: f64) {
        for (estimate, value) in [(&mut self.rate, rate), (&mut self.seconds_per_record, seconds_per_record)]
        {
            if value.is_finite() && value >= 0.0 {
                *estimate = Some(estimate.map_or(value, |old| FORGETTING * value + (1.0 - FORGETTING) * old));
            }
        }
    }

    pub fn interval_seconds(&self) -> f64 {
        match (self.rate, self.seconds_per_record) {
            (Some(rate), Some(cost)) => interval(self.target, rate, cost),
            // With nothing measured, assume that the topology is fully loaded.
            _ => interval(self.target, 1.0, 1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_plus_processing_equals_the_target() {
        let beta = interval(0.6, 400.0, 0.002);
        assert!((beta + 400.0 * beta * 0.002 - 0.6).abs() < 1e-12);
    }

    #[test]
    fn estimates_build_on_the_previous_estimate() {
        let mut controller = Controller::new(1.0);
        for rate in [100.0, 300.0, 600.0] {
            controller.observe(rate, 0.001);
        }
        // 100, then 200, then 400 records a second.
        assert!((controller.interval_seconds() - 1.0 / 1.4).abs() < 1e-12);
    }

    #[test]
    fn no_input_gives_a_useless_interval() {
        let odd = [0.0, -1.0, f64::NAN, f64::INFINITY, 1e300];
        for (rate, cost) in odd.iter().flat_map(|rate| odd.iter().map(move |cost| (*rate, *cost))) {
            let mut controller = Controller::new(0.3);
            controller.observe(rate, cost);
            for beta in [controller.interval_seconds(), interval(0.3, rate, cost)] {
                assert!((0.075..=0.3).contains(&beta), "{rate} and {cost} gave {beta}");
            }
        }
    }

    #[test]
    fn holding_stages_share_the_target() {
        assert!((Budget::new(1.0, 2).stage - 0.2).abs() < 1e-12);
    }
}
