//! Measures a redeploy once it has settled, to set beside its prediction.

use orientstream_predictor::{Prediction, Pressure};
use orientstream_spec::Sample;
use serde::Serialize;

/// Samples are lumpy, so this many are averaged.
const AVERAGED: usize = 3;
/// A backlog that has not drained after this many samples is reported as it is.
const LONGEST_WAIT: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Measurement {
    pub rate: f64,
    pub cores: f64,
    pub memory_bytes: u64,
    pub latency_seconds: f64,
    /// A backlog was still draining, which the predicted latency leaves out.
    pub draining: bool,
}

pub(crate) struct Check {
    pub predicted: Prediction,
    /// The decision's row in the store.
    pub row: Option<i64>,
    seen: Vec<Measurement>,
}

impl Check {
    pub fn new(predicted: Prediction, row: Option<i64>) -> Self {
        Self { predicted, row, seen: Vec::new() }
    }

    /// Takes in a sound sample, and says whether it is time to report.
    pub fn observe(&mut self, sample: &Sample, pressure: &Pressure) -> bool {
        if !sample.redeployed {
            self.seen.push(Measurement {
                rate: sample.rate(),
                cores: sample.cores,
                memory_bytes: sample.memory_bytes,
                latency_seconds: sample.latency.p99_ms / 1e3,
                draining: pressure.excess_backlog > 0.0,
            });
        }
        self.seen.len() >= LONGEST_WAIT
            || (self.seen.len() >= AVERAGED && (pressure.bulk || pressure.is_settled()))
    }

    pub fn measurement(&self) -> Option<Measurement> {
        let latest = &self.seen[self.seen.len().saturating_sub(AVERAGED)..];
        let mean =
            |figure: fn(&Measurement) -> f64| latest.iter().map(figure).sum::<f64>() / latest.len() as f64;
        let last = *latest.last()?;
        Some(Measurement { rate: mean(|it| it.rate), cores: mean(|it| it.cores), ..last })
    }
}
