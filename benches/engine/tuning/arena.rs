//! One simulated machine on which every policy meets the same arrivals, and how a run on it is scored.

use std::cell::Cell;

use orientstream_sidecar::simulator::{Assumptions, Calibration, Simulator, Trace};
use orientstream_spec::{Configuration, Description, OperatorDescription, Sample, Tunable};
use serde::Deserialize;

const PLOTTED_POINTS: f64 = 800.0;

/// Sees each sample, and may ask for another configuration.
pub type Rule<'a> = Box<dyn FnMut(&Sample) -> Option<Configuration> + 'a>;

#[derive(Deserialize)]
pub struct Arena {
    pub topology: Description,
    pub calibration: Calibration,
}

/// A load, and how a run on it begins.
#[derive(Clone)]
pub struct Course<'a> {
    pub trace: &'a Trace,
    pub assumptions: Assumptions,
    pub start: Configuration,
}

#[derive(Clone, Default)]
pub struct Score {
    pub seconds: f64,
    pub seconds_outside: f64,
    /// Means of the weighted shares of the machine.
    pub used: f64,
    pub reserved: f64,
    pub redeploys: usize,
    /// Unbroken stretches outside the SLO.
    spells: f64,
    pub longest_spell: f64,
    pub timeline: Vec<Moment>,
}

/// The highest of each figure since the moment before.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub at_seconds: f64,
    pub rate: f64,
    pub threads: f64,
    pub p99_ms: f64,
}

impl Score {
    pub fn percent_outside(&self) -> f64 {
        100.0 * self.seconds_outside / self.seconds
    }

    pub fn mean_spell(&self) -> f64 {
        self.seconds_outside / self.spells.max(1.0)
    }

    /// It is cheaper, and no more often outside the SLO.
    pub fn beats(&self, other: &Self) -> bool {
        self.reserved < other.reserved && self.seconds_outside <= other.seconds_outside
    }
}

impl Arena {
    pub fn cores(&self) -> u32 {
        self.topology.limits.threads
    }

    /// `executors` is asked about each operator by its index. Both are rounded up and kept within bounds.
    pub fn configuration(&self, threads: f64, executors: impl Fn(usize) -> f64) -> Configuration {
        let sized = |(at, operator): (usize, &OperatorDescription)| {
            (
                operator.id.clone(),
                (executors(at).ceil() as u32).clamp(operator.bounds.min, operator.bounds.max),
            )
        };
        Configuration {
            threads: (threads.ceil() as u32).clamp(1, self.cores()),
            parallelism: self.topology.operators.iter().enumerate().map(sized).collect(),
            // The size that the searches find best, given to every rival.
            queue_bytes: 8 << 20,
            workers: 1,
        }
    }

    /// So many copies of the whole topology, with a thread each.
    pub fn replicas(&self, count: u32) -> Configuration {
        self.configuration(f64::from(count), |_| f64::from(count))
    }

    pub fn simulator<'a>(&'a self, course: &Course<'a>) -> Simulator<'a> {
        Simulator::new(
            &self.topology,
            &self.calibration,
            course.trace,
            course.assumptions,
            course.start.clone(),
        )
    }

    pub fn tuned(&self, course: &Course) -> Score {
        self.score(course, u64::MAX, |simulator, _| orientstream_sidecar::run(simulator, None, &mut |_| {}))
    }

    /// `None` as soon as it has been outside the SLO for more than `patience` seconds.
    pub fn ruled(&self, course: &Course, patience: f64, mut rule: Rule) -> Option<Score> {
        let score = self.score(course, Configuration::MIN_QUEUE_BYTES, |simulator, outside| {
            while let Some(sample) = simulator.sample().filter(|_| outside.get() <= patience) {
                if let Some(next) = rule(&sample).filter(|next| *next != sample.configuration) {
                    simulator.apply(&next, "").unwrap();
                }
            }
        });
        (score.seconds_outside <= patience).then_some(score)
    }

    pub fn held(&self, course: &Course, patience: f64) -> Option<Score> {
        self.ruled(course, patience, Box::new(|_| None))
    }

    /// Queues are charged up to `most_queue_bytes`, so that a rival has the large ones for the price of small ones.
    fn score(
        &self,
        course: &Course,
        most_queue_bytes: u64,
        drive: impl FnOnce(&mut Simulator, &Cell<f64>),
    ) -> Score {
        let (topology, stride) = (&self.topology, (course.trace.seconds() / PLOTTED_POINTS).ceil());
        let (mut score, outside, mut spell, mut open) =
            (Score::default(), Cell::new(0.0), 0.0, Moment::default());
        let mut simulator = self.simulator(course).watched(|sample| {
            let threads = f64::from(sample.configuration.threads);
            score.seconds += 1.0;
            score.used += topology.cost_of(sample.cores, sample.memory_bytes as f64);
            let charged = (most_queue_bytes as f64 / sample.configuration.queue_bytes as f64).min(1.0);
            let spare = (topology.reserved_bytes(sample) - sample.memory_bytes) as f64;
            score.reserved += topology.cost_of(threads, sample.memory_bytes as f64 + charged * spare);
            spell =
                if sample.latency.p99_ms > 1e3 * topology.slo.latency_seconds { spell + 1.0 } else { 0.0 };
            outside.set(outside.get() + f64::from(spell > 0.0));
            score.spells += f64::from(spell == 1.0);
            score.longest_spell = score.longest_spell.max(spell);
            open = Moment {
                at_seconds: score.seconds,
                rate: open.rate.max(sample.rate()),
                threads: open.threads.max(threads),
                p99_ms: open.p99_ms.max(sample.latency.p99_ms),
            };
            if score.seconds % stride == 0.0 {
                score.timeline.push(std::mem::take(&mut open));
            }
        });
        drive(&mut simulator, &outside);
        let redeploys = simulator.into_redeploys().len();
        let (used, reserved) = (score.used / score.seconds, score.reserved / score.seconds);
        Score { used, reserved, redeploys, seconds_outside: outside.get(), ..score }
    }
}
