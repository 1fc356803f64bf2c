//! The split of the latency SLO that iBLOC aims at.

use crate::{Description, OperatorDescription};

/// The share of the SLO spent on purpose. The rest absorbs queueing and rises in the load.
const PLANNED_SHARE: f64 = 0.6;
/// Waking threads and a broker's answers take this long now and then, however short the SLO is.
const LEAST_UNPLANNED_SECONDS: f64 = 0.008;
const LEAST_PLANNED_SHARE: f64 = 0.2;
/// Holding records for longer saves nothing that can be measured.
const LONGEST_STAGE_SECONDS: f64 = 2.0;
/// The time between checkpoints where no output waits for them.
const UNHURRIED_COMMIT_SECONDS: f64 = 1.0;
/// Records reach a job in this many pieces a period, so one may wait for a period and a piece.
pub const PIECES_A_PERIOD: f64 = 20.0;
/// The share of what the wait for a job leaves of the SLO that the job may take. The rest is for its commit.
const JOB_SHARE: f64 = 0.8;

/// How the latency SLO is shared out, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    /// `l*`: for a spout's blocks, or with a period for a job.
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
        if let Some(period) = topology.period_seconds {
            return Self::with_period(topology.slo.latency_seconds, period);
        }
        let holding_stages = most_on_a_path(topology, |operator| operator.holds);
        let commits = most_on_a_path(topology, OperatorDescription::awaits_commit);
        let budget = Self::new(topology.slo.latency_seconds, holding_stages);
        if commits == 0 {
            return budget;
        }
        // A barrier flushes every stage on its way, so the waits for it take the place of all their holds.
        let commit = budget.stage * f64::from(holding_stages) / f64::from(commits);
        Self { hold: commit, commit, ..budget }
    }

    /// A job ends with a flush and is followed by a barrier, so holds and commits need no share of their own.
    /// A job that took longer than the period would never catch up.
    pub fn with_period(slo_seconds: f64, period: f64) -> Self {
        let job = (JOB_SHARE * (slo_seconds - period * (1.0 + 1.0 / PIECES_A_PERIOD))).min(period);
        Self { stage: job, hold: job, commit: period / 2.0, ..Self::new(slo_seconds, 0) }
    }

    /// `holding_stages` counts the operators that hold results, on the path that has most of them.
    pub fn new(slo_seconds: f64, holding_stages: u32) -> Self {
        let share = (1.0 - LEAST_UNPLANNED_SECONDS / slo_seconds).clamp(LEAST_PLANNED_SHARE, PLANNED_SHARE);
        let stage = (share * slo_seconds / f64::from(1 + holding_stages)).min(LONGEST_STAGE_SECONDS);
        Self {
            stage,
            hold: stage,
            commit: UNHURRIED_COMMIT_SECONDS,
            queue: (slo_seconds / 4.0).min(1.0),
            task: (slo_seconds / 20.0).min(0.05),
        }
    }
}

fn most_on_a_path(topology: &Description, counts: impl Fn(&OperatorDescription) -> bool) -> u32 {
    let mut so_far: Vec<u32> = Vec::new();
    for operator in &topology.operators {
        let upstream = operator.inputs.iter().map(|&input| so_far[input]).max().unwrap_or(0);
        so_far.push(upstream + u32::from(counts(operator)));
    }
    so_far.into_iter().max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holding_stages_share_the_target() {
        assert!((Budget::new(1.0, 2).stage - 0.2).abs() < 1e-12);
    }

    #[test]
    fn a_short_slo_leaves_eight_milliseconds_unplanned() {
        for (slo, planned) in [(0.02, 0.012), (0.015, 0.007), (0.01, 0.002), (0.005, 0.001)] {
            assert!((Budget::new(slo, 0).stage - planned).abs() < 1e-12, "{slo}");
        }
    }

    #[test]
    fn a_job_gets_the_period_or_what_the_slo_leaves() {
        assert_eq!(Budget::with_period(3.0, 1.0).stage, 1.0);
        assert!((Budget::with_period(1.55, 1.0).stage - 0.4).abs() < 1e-12);
    }
}
