//! The structural model, its corrections and the classifiers, learning from one stream of samples.

use std::collections::BTreeMap;

use orientstream_spec::{Configuration, CostBasis, Description, ExecutorSample, Role, Sample};

use crate::classifier::Classifier;
use crate::correction::Correction;
use crate::features::Surroundings;
use crate::structure::{Structure, Workload};
use crate::trials::Adopted;
use crate::{
    Capacity, Fault, Features, Figure, Interval, Load, Prediction, Pressure, Rejection, TopologyModel, Trial,
};

pub struct Predictor {
    structure: Structure,
    pressure: Pressure,
    surroundings: Surroundings,
    cores: Correction,
    memory: Correction,
    latency: Correction,
    throughput: Correction,
    meets_latency: Classifier,
    meets_throughput: Classifier,
    adopted: Option<Adopted>,
}

impl Predictor {
    pub fn new(topology: Description) -> Self {
        Self {
            structure: Structure::new(topology),
            pressure: Pressure::default(),
            surroundings: Surroundings::default(),
            cores: Correction::new(0.02, 0.25),
            memory: Correction::new(1e6, 0.1),
            latency: Correction::new(1e-3, 0.15),
            throughput: Correction::new(1e-3, 0.09),
            meets_latency: Classifier::default(),
            meets_throughput: Classifier::default(),
            adopted: None,
        }
    }

    pub fn topology(&self) -> &Description {
        &self.structure.topology
    }

    /// How the topology was keeping up at the last sound sample.
    pub fn pressure(&self) -> &Pressure {
        &self.pressure
    }

    /// Whether any work has been measured yet.
    pub fn is_informed(&self) -> bool {
        self.structure.is_informed()
    }

    /// Operators that have not been measured yet are taken to cost what others of their kind did.
    pub fn inherit(&mut self, work_by_kind: &BTreeMap<String, ExecutorSample>) {
        self.structure.inherit(work_by_kind);
    }

    /// A trained model predicts CPU and memory for as long as it gets the latest trial right. Capacity and
    /// latency, which keep the SLO, always rest on this run's samples.
    pub fn adopt(&mut self, model: Option<TopologyModel>) {
        self.adopted = model.map(Adopted::new);
    }

    pub fn learn_trial(&mut self, trial: &Trial) {
        self.adopted.iter_mut().for_each(|adopted| adopted.learn(trial));
    }

    /// Keeps what was learned, but the next sample does not follow on from the last.
    pub fn begin_run(&mut self) {
        self.pressure = Pressure::default();
    }

    /// Learns what is sound in `sample`, and returns what is not.
    pub fn learn(&mut self, sample: &Sample) -> Option<Fault> {
        let fault = Fault::find(self.topology(), sample);
        if fault.as_ref().is_none_or(|fault| !fault.spoils_sample) {
            self.pressure.observe(&self.structure.topology, sample);
            self.surroundings = Surroundings::of(sample);
            // Corrections come first, as they must see what was predicted without this sample.
            if self.is_informed() && self.pressure.rate > 0.0 {
                self.learn_outcomes(sample);
            }
            self.structure.learn(sample);
        }
        fault
    }

    fn learn_outcomes(&mut self, sample: &Sample) {
        let (configuration, pressure) = (&sample.configuration, &self.pressure);
        let topology = &self.structure.topology;
        let workload = Workload::new(&self.structure, pressure.load());
        let point = self.point(&workload, pressure.load(), configuration);
        if pressure.is_settled() || (pressure.bulk && pressure.saturated >= 2) {
            self.cores.learn(&point, workload.cores(configuration), sample.cores);
            self.memory.learn(&point, self.structure.memory_bytes(configuration), sample.memory_bytes as f64);
        }
        let p99 = sample.latency.p99_ms / 1e3;
        if pressure.is_settled() && p99.is_finite() && p99 > 0.0 {
            self.latency.learn(
                &point,
                workload.unqueued_seconds() + workload.queueing_seconds(configuration),
                p99,
            );
            self.meets_latency.learn(&point, p99 <= topology.slo.latency_seconds);
        }
        if pressure.is_settled() || pressure.losing >= 2 {
            self.meets_throughput.learn(&point, pressure.is_settled());
        }
        let readers =
            topology.operators.iter().zip(&sample.operators).filter(|(it, _)| it.role == Role::Reader);
        let read: f64 = readers.map(|(_, reader)| reader.total().records_in as f64).sum();
        if pressure.saturated >= 2 && read > 0.0 {
            self.throughput.learn(
                &point,
                workload.capacity(configuration).rate,
                read / sample.period_seconds,
            );
        }
    }

    fn point(&self, workload: &Workload, load: Load, configuration: &Configuration) -> Vec<f64> {
        Features::new(self.topology(), configuration, load.rate, workload.operator_rates(), self.surroundings)
            .point(workload.utilisation(configuration))
    }

    /// The workload that capacity is judged on: the load's, or the promised throughput's if that is more.
    pub(crate) fn peak_workload(&self, load: Load) -> Workload<'_> {
        let promised = self.topology().slo.throughput.filter(|_| !load.bulk).unwrap_or(0.0);
        Workload::new(&self.structure, Load { rate: load.rate.max(promised), ..load })
    }

    pub fn capacity(&self, configuration: &Configuration, load: Load) -> Capacity {
        self.peak_workload(load).capacity(configuration)
    }

    /// The most that can be sustained within the limits.
    pub fn ceiling(&self, current: &Configuration, load: Load) -> Capacity {
        self.peak_workload(load).ceiling(current)
    }

    /// The fewest executors and threads that give `capacity`, or come as close as the limits allow.
    pub fn smallest_for(&self, capacity: f64, current: &Configuration, load: Load) -> Configuration {
        self.peak_workload(load).smallest_for(capacity, current)
    }

    /// The current size, unless memory is short or larger blocks would save real CPU.
    pub fn best_queue_bytes(&self, current: &Configuration, load: Load) -> u64 {
        Workload::new(&self.structure, load).best_queue_bytes(current)
    }

    pub fn predict(&self, configuration: &Configuration, load: Load) -> Prediction {
        let workload = Workload::new(&self.structure, load);
        let point = self.point(&workload, load, configuration);
        let adopted = self.adopted.as_ref().filter(|_| !load.bulk);
        let trained = |figure| adopted?.predict(figure, configuration, load.rate);
        let cores =
            trained(Figure::Cores).unwrap_or_else(|| self.cores.apply(&point, workload.cores(configuration)));
        let memory_bytes = self.memory.apply(&point, self.structure.memory_bytes(configuration));
        // Near the limit only the latest sample is fresh enough.
        let is_roomy =
            |bytes: &Interval| bytes.high.max(memory_bytes.high) < self.topology().limits.memory_bytes as f64;
        let memory_bytes = trained(Figure::Memory).filter(is_roomy).unwrap_or(memory_bytes);
        let queueing_seconds = workload.queueing_seconds(configuration);
        let mut throughput = self.throughput.apply(&point, self.capacity(configuration, load).rate);
        // Costs measured at a small part of the capacity include overheads that a full load would spread.
        throughput.high *= (throughput.expected / self.pressure.rate.max(1.0)).max(1.0).powf(0.15);
        let topology = self.topology();
        let cost = |cores: f64, bytes: f64| match topology.cost.basis {
            CostBasis::Used => topology.cost_of(cores, bytes),
            CostBasis::Reserved => topology.cost_of(
                f64::from(configuration.threads),
                bytes + self.structure.unused_queue_bytes(configuration),
            ),
        };
        Prediction {
            load,
            cores,
            memory_bytes,
            latency_seconds: self.latency.apply(&point, workload.unqueued_seconds() + queueing_seconds),
            queueing_seconds,
            throughput,
            cost: Interval {
                low: cost(cores.low, memory_bytes.low),
                expected: cost(cores.expected, memory_bytes.expected),
                high: cost(cores.high, memory_bytes.high),
            },
        }
    }

    pub(crate) fn veto(&self, configuration: &Configuration, load: Load) -> Option<Rejection> {
        let point = self.point(&Workload::new(&self.structure, load), load, configuration);
        if self.meets_throughput.vetoes(&point) {
            return Some(Rejection::LikeOneThatFellBehind);
        }
        self.meets_latency.vetoes(&point).then_some(Rejection::LikeOneThatWasSlow)
    }
}
