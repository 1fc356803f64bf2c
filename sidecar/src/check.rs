//! Measures a redeploy once it has settled, sets that beside its prediction, and watches for harm.

use orientstream_predictor::{Interval, Prediction, Predictor, Pressure};
use orientstream_spec::Sample;
use orientstream_spec::units::{show_rate, show_seconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Samples are lumpy, so this many are averaged.
const AVERAGED: usize = 3;
/// A backlog that has not drained after this many samples is reported as it is.
const LONGEST_WAIT: usize = 10;
/// Harm may take this many samples to show.
const PROBATION: usize = 30;
/// With a load more than this factor higher, trouble is the load's doing.
const SAME_LOAD: f64 = 1.05;
const COMPARABLE_LOAD: f64 = 1.15;
const HARMFUL_THROUGHPUT: f64 = 0.85;
/// CPU does harm at this factor of both what it was and the top of its interval, and this many cores more.
const HARMFUL_CPU: (f64, f64) = (1.5, 0.25);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    pub rate: f64,
    pub cores: f64,
    pub memory_bytes: u64,
    pub latency_seconds: f64,
    /// A backlog was still draining, which the predicted latency leaves out.
    pub draining: bool,
    /// `None` where the load or a backlog leaves nothing to compare.
    #[serde(default)]
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    AsPredicted,
    /// CPU, memory or latency was outside its interval.
    Missed,
    Hurt,
}

/// How the topology stood just before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Before {
    was_healthy: bool,
    /// Records read a second, if it was flat out.
    throughput: Option<f64>,
    cores: f64,
    rate: f64,
}

impl Before {
    pub fn of(sample: &Sample, predictor: &Predictor) -> Self {
        let pressure = predictor.pressure();
        // Queues hide the start of an overload.
        let was_enough = predictor.capacity(&sample.configuration, pressure.load()).rate >= pressure.level();
        let [latest, earlier] = pressure.read_rates;
        Self {
            was_healthy: was_enough && pressure.calm > 0 && pressure.late == 0,
            // The first sample of an overload also fills the queues.
            throughput: (pressure.saturated > 0).then_some(latest.min(earlier)),
            cores: sample.cores,
            rate: pressure.level(),
        }
    }
}

pub(crate) enum Finding {
    Nothing,
    /// It is time to report the measurement.
    Settled,
    /// It may be doing harm, so nothing else should change yet.
    Suspect,
    Harm(String),
}

pub(crate) struct Check {
    pub predicted: Prediction,
    pub is_reported: bool,
    before: Before,
    seen: Vec<Measurement>,
    /// Samples in a row that looked like harm.
    suspect: u32,
}

impl Check {
    pub fn new(predicted: Prediction, before: Before) -> Self {
        Self { predicted, is_reported: false, before, seen: Vec::new(), suspect: 0 }
    }

    pub fn is_over(&self) -> bool {
        self.seen.len() >= PROBATION
    }

    /// Takes in a sound sample.
    pub fn observe(&mut self, sample: &Sample, pressure: &Pressure) -> Finding {
        if sample.redeployed {
            return Finding::Nothing;
        }
        self.seen.push(Measurement {
            rate: sample.rate(),
            cores: sample.cores,
            memory_bytes: sample.memory_bytes,
            latency_seconds: sample.latency.p99_ms / 1e3,
            draining: pressure.excess_backlog > 0.0,
            verdict: None,
        });
        let harm = self.harm(sample, pressure);
        self.suspect = if harm.is_some() { self.suspect + 1 } else { 0 };
        let has_settled = self.seen.len() >= AVERAGED && (pressure.bulk || pressure.is_settled());
        match harm {
            Some((harm, witnesses)) if self.suspect >= witnesses => Finding::Harm(harm),
            Some(_) => Finding::Suspect,
            None if !self.is_reported && (has_settled || self.seen.len() >= LONGEST_WAIT) => Finding::Settled,
            None => Finding::Nothing,
        }
    }

    /// What is worse than before, and the samples in a row that must show it.
    fn harm(&self, sample: &Sample, pressure: &Pressure) -> Option<(String, u32)> {
        let (Before { was_healthy, throughput, cores, rate }, read) = (self.before, pressure.read_rates[0]);
        if let Some(before) = throughput.filter(|_| pressure.saturated > 0 && self.seen.len() <= LONGEST_WAIT)
        {
            let harm = || format!("it read {} where it had read {}", show_rate(read), show_rate(before));
            return (read < HARMFUL_THROUGHPUT * before).then(|| (harm(), 3));
        }
        if !was_healthy || pressure.level() > SAME_LOAD * rate.max(self.predicted.load.rate) {
            return None;
        }
        let most_cores = HARMFUL_CPU.0 * cores.max(self.predicted.cores.high) + HARMFUL_CPU.1;
        if pressure.losing > 0 {
            Some(("it fell behind".into(), 2))
        } else if pressure.slow > 0 {
            Some((format!("p99 rose to {}", show_seconds(sample.latency.p99_ms / 1e3)), 3))
        } else if pressure.calm > 1 && sample.cores > most_cores {
            Some((format!("it took {:.2} cores where it had taken {cores:.2}", sample.cores), 4))
        } else {
            None
        }
    }

    pub fn measurement(&self) -> Option<Measurement> {
        let latest = &self.seen[self.seen.len().saturating_sub(AVERAGED)..];
        let mean =
            |figure: fn(&Measurement) -> f64| latest.iter().map(figure).sum::<f64>() / latest.len() as f64;
        let measured =
            Measurement { rate: mean(|it| it.rate), cores: mean(|it| it.cores), ..*latest.last()? };
        Some(Measurement { verdict: self.verdict(&measured), ..measured })
    }

    fn verdict(&self, measured: &Measurement) -> Option<Verdict> {
        let Prediction { load, cores, memory_bytes, latency_seconds, throughput, .. } = self.predicted;
        let within = |interval: Interval, value: f64| (interval.low..=interval.high).contains(&value);
        let is_comparable = measured.rate.max(load.rate) <= COMPARABLE_LOAD * measured.rate.min(load.rate);
        let is_met = match load.bulk {
            true => within(throughput, measured.rate),
            false if measured.draining || !is_comparable => return None,
            // Being quicker than predicted is no miss.
            false => measured.latency_seconds <= latency_seconds.high,
        };
        let is_met =
            is_met && within(cores, measured.cores) && within(memory_bytes, measured.memory_bytes as f64);
        Some(if is_met { Verdict::AsPredicted } else { Verdict::Missed })
    }
}
