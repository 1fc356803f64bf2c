//! Learns a topology from trials: stretches of time at one rate, in one configuration.

mod adopted;
mod choice;
mod inputs;
mod least_squares;
mod mechanics;
mod model;

use std::collections::BTreeMap;

use orientstream_spec::{Configuration, Description, Machine, Role, Sample};
use serde::{Deserialize, Serialize};

use crate::{Fault, Pressure};
pub(crate) use adopted::Adopted;
pub use choice::most_informative;
pub use model::{Need, TopologyModel};

/// All that is known before deployment, and so all that a model may take as input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    /// [`Scenario::LIVE`], or a name for the manifest that was profiled.
    pub origin: String,
    /// Records a second, over all spouts.
    pub rate: f64,
    /// The manifest's parameters that were varied.
    pub params: BTreeMap<String, String>,
    pub configuration: Configuration,
    pub machine: Machine,
}

impl Scenario {
    /// The origin of what a sidecar measured, with real sinks and checkpoints.
    pub const LIVE: &str = "run";

    /// Equal for trials that differ only in their rate, which are held out together.
    pub fn group(&self) -> u64 {
        let Configuration { workers, threads, parallelism, queue_bytes } = &self.configuration;
        let counts = parallelism.values().chain([workers, threads]).map(|count| u64::from(*count));
        let params = self.params.values().flat_map(|value| value.bytes().chain([0])).map(u64::from);
        // FNV-1a, since groups are stored and the standard hasher may change.
        let words = counts.chain([*queue_bytes]).chain(params);
        words.fold(0xcbf2_9ce4_8422_2325, |hash, word| (hash ^ word).wrapping_mul(0x100_0000_01b3))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub scenario: Scenario,
    pub cores: f64,
    pub memory_bytes: f64,
    /// The worst of its samples.
    pub latency_p99_ms: f64,
    /// Records read a second.
    pub throughput: f64,
    pub meets_latency: bool,
    /// It ended with no backlog.
    pub meets_throughput: bool,
    /// Seconds of work a second, by operator: for those in the pool, and those with threads of their own.
    pub busy: BTreeMap<String, f64>,
    pub waiting: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Figure {
    Cores,
    Memory,
    Latency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    Latency,
    Throughput,
}

impl Figure {
    pub const ALL: [Self; 3] = [Self::Cores, Self::Memory, Self::Latency];

    pub fn name(self) -> &'static str {
        ["cores", "memory_bytes", "latency_p99_ms"][self as usize]
    }

    pub fn of(self, trial: &Trial) -> f64 {
        [trial.cores, trial.memory_bytes, trial.latency_p99_ms][self as usize]
    }
}

impl Threshold {
    pub const ALL: [Self; 2] = [Self::Latency, Self::Throughput];

    pub fn name(self) -> &'static str {
        ["meets_latency", "meets_throughput"][self as usize]
    }

    pub fn is_met(self, trial: &Trial) -> bool {
        [trial.meets_latency, trial.meets_throughput][self as usize]
    }
}

impl Trial {
    /// Sums up consecutive samples of one configuration. `None` if one is faulty, or nothing arrived.
    pub fn of(topology: &Description, samples: &[Sample]) -> Option<Self> {
        if samples.iter().any(|sample| Fault::find(topology, sample).is_some()) {
            return None;
        }
        let seconds: f64 = samples.iter().map(|sample| sample.period_seconds).sum();
        let each_second = |amount: &dyn Fn(&Sample) -> f64| samples.iter().map(amount).sum::<f64>() / seconds;
        let mean = |figure: fn(&Sample) -> f64| each_second(&|it| figure(it) * it.period_seconds);
        let (mut busy, mut waiting, mut read) = (BTreeMap::new(), BTreeMap::new(), 0.0);
        for (index, operator) in topology.operators.iter().enumerate() {
            let total = |sample: &Sample| sample.operators[index].total();
            // A sink writes more at once when loaded, so its waits say nothing of its capacity.
            let work = match operator.role {
                Role::Sink => each_second(&|it| total(it).cpu_seconds),
                _ => each_second(&|it| total(it).busy_seconds),
            };
            (if operator.waits { &mut waiting } else { &mut busy }).insert(operator.id.clone(), work);
            if operator.role == Role::Reader {
                read += each_second(&|it| total(it).records_in as f64);
            }
        }
        let (last, mut pressure) = (samples.last()?, Pressure::default());
        pressure.observe(topology, last, &last.totals());
        let (rate, meets_throughput) = (mean(Sample::rate), pressure.excess_backlog == 0.0);
        let latency_p99_ms = samples.iter().map(|sample| sample.latency.p99_ms).fold(0.0, f64::max);
        (rate > 0.0).then(|| Self {
            scenario: Scenario {
                origin: Scenario::LIVE.into(),
                rate,
                params: BTreeMap::new(),
                configuration: last.configuration.clone(),
                machine: topology.machine,
            },
            cores: mean(|it| it.cores),
            memory_bytes: mean(|it| it.memory_bytes as f64).round(),
            latency_p99_ms,
            throughput: if meets_throughput { rate } else { read },
            meets_latency: latency_p99_ms <= 1e3 * topology.slo.latency_seconds,
            meets_throughput,
            busy,
            waiting,
        })
    }
}
