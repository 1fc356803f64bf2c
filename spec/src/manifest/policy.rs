//! The manifest's topology-wide keys: the promise, and how it is to be kept.

use std::time::Duration;

use super::blocks::{BlockSettings, Blocks};
use super::{Count, Period, Placed, Problems, Rate, Size};
use crate::{CostBasis, CostWeights, Description, Limits, Machine, Slo, TuningMode};
use crate::{choice_setting, scalar_setting, settings, units};

const DEFAULT_LATENCY: Duration = Duration::from_secs(1);
const LOWEST_LATENCY: Duration = Duration::from_millis(1);
const MAX_KEY_GROUPS: u32 = 4096;
const MAX_THREADS: u32 = 4096;

settings! {
    /// The keys that apply to the whole topology.
    pub struct Policy {
        /// The promise to keep.
        slo: Option<SloSettings>,
        /// What a crash may do to results.
        pub guarantee: Option<Placed<Guarantee>>,
        /// How often state is stored.
        checkpoints: Option<CheckpointSettings>,
        /// How spouts cut blocks.
        blocks: Option<BlockSettings>,
        /// What the sidecar may do.
        tuning: Option<TuningSettings>,
        /// The units that keyed state is divided into, and so the most executors of a keyed bolt.
        key_groups: Option<Placed<Count>>,
    }
}

settings! {
    /// The promise to keep.
    struct SloSettings {
        /// The bound on p99 latency.
        latency: Placed<Period> = "1s",
        /// The input rate that it must be able to sustain, even while less arrives.
        throughput: Option<Rate>,
    }
}

settings! {
    /// How often state is stored.
    struct CheckpointSettings {
        /// The time between checkpoints. `auto` takes it from the SLO where output waits for them, and is
        /// otherwise a second.
        interval: Placed<CheckpointInterval> = "auto",
    }
}

settings! {
    /// What the sidecar may do.
    struct TuningSettings {
        /// Whether it applies what it decides.
        mode: TuningMode = "auto",
        /// What it minimises.
        cost: Option<Placed<CostSettings>>,
        /// What it may use.
        limits: Option<LimitSettings>,
    }
}

settings! {
    /// What the sidecar minimises.
    struct CostSettings {
        /// The weight of CPU.
        cpu: Option<f64>,
        /// The weight of memory.
        memory: Option<f64>,
        /// Whether what is `used` counts, as by default in one process, or what is `reserved`, as for workers.
        basis: Option<CostBasis>,
    }
}

settings! {
    /// What the topology may use. By default, what the machine or its cgroup allows.
    struct LimitSettings {
        /// The most [workers](workers.md) that `cluster run` starts. By default 1.
        workers: Option<Count>,
        /// Threads that compute.
        threads: Option<Placed<Count>>,
        /// Memory.
        memory: Option<Size>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarantee {
    ExactlyOnce,
    AtLeastOnce,
}

/// `None` for `auto`.
#[derive(Clone, Copy, Debug)]
struct CheckpointInterval(Option<Duration>);

choice_setting!(Guarantee { "exactly_once" => Guarantee::ExactlyOnce, "at_least_once" => Guarantee::AtLeastOnce });
choice_setting!(CostBasis { "used" => CostBasis::Used, "reserved" => CostBasis::Reserved });
choice_setting!(TuningMode {
    "auto" => TuningMode::Auto,
    "scale_up" => TuningMode::ScaleUp,
    "recommend" => TuningMode::Recommend,
    "off" => TuningMode::Off,
});
scalar_setting!(CheckpointInterval, "`auto`, or a duration above 0 such as `100ms`", |text| match text {
    "auto" => Some(CheckpointInterval(None)),
    _ => units::parse_duration(text).filter(|interval| !interval.is_zero()).map(Some).map(CheckpointInterval),
});

impl Policy {
    pub fn slo(&self) -> Slo {
        Slo {
            latency_seconds: self
                .slo
                .as_ref()
                .map_or(DEFAULT_LATENCY, |slo| slo.latency.value.0)
                .as_secs_f64(),
            throughput: self.slo.as_ref().and_then(|slo| slo.throughput).map(|rate| rate.0),
        }
    }

    pub fn blocks(&self) -> Blocks {
        self.blocks.as_ref().map(BlockSettings::blocks).unwrap_or_default()
    }

    /// `None` for `auto`.
    pub fn checkpoint_interval(&self) -> Option<Placed<Duration>> {
        let Placed { value, place } = self.checkpoints.as_ref()?.interval;
        Some(Placed { value: value.0?, place })
    }

    pub fn key_groups(&self) -> u32 {
        self.key_groups.as_ref().map_or(Description::default_key_groups(), |groups| groups.value.0)
    }

    pub fn mode(&self) -> TuningMode {
        self.tuning.as_ref().map_or(TuningMode::Auto, |tuning| tuning.mode)
    }

    /// `usual` is the basis where the manifest names none.
    pub fn cost(&self, usual: CostBasis) -> CostWeights {
        let Some(Placed { value: cost, .. }) = self.written_cost() else {
            return CostWeights { cpu: 0.5, memory: 0.5, basis: usual };
        };
        let (cpu, memory) = cost.weights();
        CostWeights {
            cpu: cpu / (cpu + memory),
            memory: memory / (cpu + memory),
            basis: cost.basis.unwrap_or(usual),
        }
    }

    pub fn limits(&self, machine: Machine) -> Limits {
        let limits = self.written_limits();
        Limits {
            workers: limits.and_then(|limits| limits.workers).map_or(1, |workers| workers.0),
            threads: limits.and_then(|limits| limits.threads.as_ref()).map_or(machine.cores, |it| it.value.0),
            memory_bytes: limits.and_then(|limits| limits.memory).map_or(machine.memory_bytes, |size| size.0),
        }
    }

    fn written_cost(&self) -> Option<&Placed<CostSettings>> {
        self.tuning.as_ref()?.cost.as_ref()
    }

    fn written_limits(&self) -> Option<&LimitSettings> {
        self.tuning.as_ref()?.limits.as_ref()
    }

    /// Reports values that are well formed but cannot work.
    pub(super) fn check(&self, problems: &mut Problems) {
        if let Some(slo) = self.slo.as_ref().filter(|slo| slo.latency.value.0 < LOWEST_LATENCY) {
            problems.add(slo.latency.place, "a latency under 1ms cannot be promised", "write `1ms` or more");
        }
        self.blocks.iter().for_each(|blocks| blocks.check(self.slo().latency_seconds, problems));
        if let Some(cost) = self.written_cost() {
            let (cpu, memory) = cost.value.weights();
            if cpu < 0.0 || memory < 0.0 || !(cpu + memory).is_normal() {
                let message = format!("the cost weighs CPU by {cpu} and memory by {memory}");
                problems.add(cost.place, message, "use weights from 0 to 1 that add up to 1");
            }
        }
        let threads = self.written_limits().and_then(|limits| limits.threads.as_ref());
        for (key, count, most) in
            [("key_groups", self.key_groups.as_ref(), MAX_KEY_GROUPS), ("threads", threads, MAX_THREADS)]
        {
            if let Some(count) = count.filter(|count| count.value.0 > most) {
                problems.add(
                    count.place,
                    format!("`{key}` cannot be {}", count.value.0),
                    format!("write at most {most}"),
                );
            }
        }
    }
}

impl CostSettings {
    /// One weight alone leaves the rest of 1 to the other.
    fn weights(&self) -> (f64, f64) {
        match (self.cpu, self.memory) {
            (Some(cpu), Some(memory)) => (cpu, memory),
            (Some(cpu), None) => (cpu, 1.0 - cpu),
            (None, Some(memory)) => (1.0 - memory, memory),
            (None, None) => (0.5, 0.5),
        }
    }
}
