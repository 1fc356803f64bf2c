//! OrientStream's four levels of features, for a sample or for a candidate.

use std::collections::BTreeMap;

use orientstream_spec::{Configuration, Description, Role, Sample};
use serde::{Deserialize, Serialize};

use crate::structure::executors_of;
use crate::validity::is_measurement;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Features {
    pub data: DataLevel,
    pub plan: PlanLevel,
    pub operator: OperatorLevel,
    pub cluster: ClusterLevel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataLevel {
    pub rate: f64,
    pub brokers: u32,
    pub partitions: u32,
    /// Records a second into each operator.
    pub operator_rates: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanLevel {
    /// Of the largest window, or 0.
    pub window_size: f64,
    pub window_slide: f64,
    /// Records into the sinks for each record read.
    pub selectivity: f64,
    pub operators_by_kind: BTreeMap<String, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OperatorLevel {
    /// The mean over the operators of each kind.
    pub parallelism_by_kind: BTreeMap<String, f64>,
    pub workers: u32,
    pub threads: u32,
    pub queue_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterLevel {
    pub nodes: u32,
    pub cores: u32,
    pub memory_bytes: u64,
    pub network_rate: f64,
}

/// What only a sample tells of the surroundings, and a candidate inherits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Surroundings {
    brokers: u32,
    partitions: u32,
    network_rate: f64,
}

impl Surroundings {
    pub fn of(sample: &Sample) -> Self {
        Self {
            brokers: sample.sources.iter().map(|source| source.brokers).max().unwrap_or(0),
            partitions: sample.sources.iter().map(|source| source.partitions).sum(),
            network_rate: if is_measurement(sample.network_rate) { sample.network_rate } else { 0.0 },
        }
    }
}

impl Features {
    /// As measured.
    pub fn of(topology: &Description, sample: &Sample) -> Self {
        let rates = sample.operators.iter().map(|it| it.total().records_in as f64 / sample.period_seconds);
        Self::new(topology, &sample.configuration, sample.rate(), rates.collect(), Surroundings::of(sample))
    }

    pub(crate) fn new(
        topology: &Description,
        configuration: &Configuration,
        rate: f64,
        operator_rates: Vec<f64>,
        Surroundings { brokers, partitions, network_rate }: Surroundings,
    ) -> Self {
        let rate_into = |role: Role| -> f64 {
            let rates = topology.operators.iter().zip(&operator_rates);
            rates.filter(|(operator, _)| operator.role == role).map(|(_, rate)| rate).sum()
        };
        let read = rate_into(Role::Reader);
        let selectivity = if read > 0.0 { rate_into(Role::Sink) / read } else { 0.0 };
        let windows = topology.operators.iter().filter_map(|operator| operator.window);
        let window = windows.max_by(|a, b| a.size.total_cmp(&b.size));
        let mut operators_by_kind = BTreeMap::new();
        for operator in &topology.operators {
            *operators_by_kind.entry(operator.kind.clone()).or_insert(0) += 1;
        }
        let mut parallelism_by_kind = BTreeMap::new();
        for operator in &topology.operators {
            *parallelism_by_kind.entry(operator.kind.clone()).or_insert(0.0) +=
                f64::from(executors_of(configuration, operator))
                    / f64::from(operators_by_kind[&operator.kind]);
        }
        let Configuration { workers, threads, queue_bytes, .. } = *configuration;
        Self {
            data: DataLevel { rate, brokers, partitions, operator_rates },
            plan: PlanLevel {
                window_size: window.map_or(0.0, |window| window.size),
                window_slide: window.map_or(0.0, |window| window.slide),
                selectivity,
                operators_by_kind,
            },
            operator: OperatorLevel { parallelism_by_kind, workers, threads, queue_bytes },
            cluster: ClusterLevel {
                nodes: workers,
                cores: topology.machine.cores,
                memory_bytes: topology.machine.memory_bytes,
                network_rate,
            },
        }
    }

    /// What the learners see: logarithms, so that a distance is a ratio in any unit.
    ///
    /// Figures that are fixed for a topology's shape tell its samples nothing, and the network rate is not
    /// known before deployment, so both are left out.
    pub(crate) fn point(&self, utilisation: f64) -> Vec<f64> {
        let Self { data, plan, operator, cluster } = self;
        // Operators' rates mostly repeat the source's, so together they count for half as much.
        let echo = 0.5 / (data.operator_rates.len() as f64).sqrt();
        let mut point = vec![3.0 * utilisation.min(2.0), data.rate.ln_1p(), plan.selectivity.ln_1p()];
        point.extend(data.operator_rates.iter().map(|rate| echo * rate.ln_1p()));
        point.extend(operator.parallelism_by_kind.values().map(|executors| executors.ln()));
        let counts = [data.brokers, data.partitions, operator.threads, cluster.nodes, cluster.cores];
        point.extend(counts.map(|count| f64::from(count.max(1)).ln()));
        point.push(0.5 * (operator.queue_bytes as f64).ln_1p());
        point
    }
}
