//! The structural model, its corrections and the classifiers, learning from one stream of samples.

use std::collections::BTreeMap;

use orientstream_spec::{Configuration, CostBasis, Description, ExecutorSample, Machine, Sample};

use crate::classifier::Classifier;
use crate::correction::Correction;
use crate::features::Surroundings;
use crate::structure::{Structure, Workload};
use crate::trials::Adopted;
use crate::{
    Capacity, Fault, Features, Figure, Interval, Learning, Load, Prediction, Pressure, Rejection,
    ServiceTimes, TopologyModel, Trial,
};

/// After a change this many samples teach the learners, and then one in `COPIES`, since they are near copies.
const FRESH: u32 = 6;
const COPIES: u32 = 30;
const ROUGH_BELOW: f64 = 0.1;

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
    /// For the running configuration: the share of its capacity in use, and what the learners make of that capacity.
    utilisation: f64,
    capacity_factor: f64,
    /// The learners have been taught since they were last reported on.
    has_learned: bool,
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
            utilisation: 0.0,
            capacity_factor: 1.0,
            has_learned: false,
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

    /// What a worker may use.
    pub fn allowance(&self) -> Machine {
        self.structure.allowance
    }

    /// Keeps candidates within `offered`, as well as within the limits.
    pub fn allow(&mut self, offered: Machine) {
        self.structure.allowance = Structure::within_limits(self.topology(), offered);
    }

    /// The samples that it takes to see every window fire.
    pub fn cycle(&self) -> u32 {
        self.structure.cycle()
    }

    /// How far an operator's cost strays from what was expected in a sample, as a share.
    pub fn cost_noise(&self, operator: usize) -> f64 {
        self.structure.cost_noise(operator)
    }

    pub fn service_times(&self, operator: usize) -> Option<ServiceTimes> {
        self.structure.service_times(operator)
    }

    /// An operator that has more executors than its service can use, with the number that it can.
    pub fn past_knee(&self, configuration: &Configuration) -> Option<(usize, u32)> {
        self.structure.past_knee(configuration)
    }

    /// The running configuration's capacity as the learners expect it, over the structural model's.
    pub fn capacity_factor(&self) -> f64 {
        self.capacity_factor
    }

    /// The costs were measured at a small share of the capacity.
    pub fn is_rough(&self) -> bool {
        self.utilisation < ROUGH_BELOW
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

    /// Learns stored samples, which may come from several runs.
    pub fn relearn(&mut self, samples: Vec<Sample>) {
        let mut last_at = f64::NEG_INFINITY;
        for sample in samples {
            if std::mem::replace(&mut last_at, sample.at_seconds) >= sample.at_seconds {
                self.begin_run();
            }
            self.learn(&sample.of_primary());
        }
    }

    /// Predicts for another latency SLO from now on.
    pub fn promise(&mut self, latency_seconds: f64) {
        if std::mem::replace(&mut self.structure.topology.slo.latency_seconds, latency_seconds)
            != latency_seconds
        {
            self.meets_latency = Classifier::default();
        }
    }

    /// `None` if nothing has been learned since the last call.
    pub fn take_learning(&mut self) -> Option<Vec<Learning>> {
        std::mem::take(&mut self.has_learned).then(|| {
            vec![
                self.cores.report("cores"),
                self.memory.report("memory_bytes"),
                self.latency.report("latency_seconds"),
                self.throughput.report("throughput"),
            ]
        })
    }

    /// Learns what is sound in `sample`, and returns what is not.
    pub fn learn(&mut self, sample: &Sample) -> Option<Fault> {
        let fault = Fault::find(self.topology(), sample);
        if fault.as_ref().is_none_or(|fault| !fault.spoils_sample) {
            let totals = sample.totals();
            self.pressure.observe(&self.structure.topology, sample, &totals);
            self.surroundings = Surroundings::of(sample);
            let Pressure { unchanged, calm, saturated, slow, rate, .. } = self.pressure;
            let is_news = unchanged.min(calm.max(saturated)) <= FRESH
                || (1..=FRESH).contains(&slow)
                || unchanged.is_multiple_of(COPIES);
            // Corrections come first, as they must see what was predicted without this sample.
            if is_news && self.is_informed() && rate > 0.0 {
                self.learn_outcomes(sample);
                self.has_learned = true;
            }
            self.structure.learn(sample, &totals);
            let capacity = self.capacity(&sample.configuration, self.pressure.load()).rate;
            self.utilisation = self.pressure.read_rates[0].max(self.pressure.level()) / capacity;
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
        let (capacity, read) = (workload.capacity(configuration).rate, pressure.read_rates[0]);
        if pressure.saturated >= 2 && read > 0.0 {
            self.throughput.learn(&point, capacity, read);
        }
        self.capacity_factor = self.throughput.apply(&point, capacity).expected / capacity;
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

    /// The most that `workers` can sustain within the limits.
    pub fn ceiling(&self, current: &Configuration, workers: u32, load: Load) -> Capacity {
        self.peak_workload(load).ceiling(current, workers)
    }

    /// The threads that each worker needs for `capacity`, whatever the limits.
    pub fn threads_for(&self, capacity: f64, current: &Configuration, load: Load) -> u32 {
        self.peak_workload(load).threads_for(capacity, current)
    }

    /// The executors of an operator that each worker needs for `capacity`, whatever its bounds.
    pub fn executors_for(&self, capacity: f64, operator: usize, current: &Configuration, load: Load) -> u32 {
        self.peak_workload(load).executors_for(capacity, operator, current)
    }

    /// Of each worker, by the structural model alone.
    pub fn memory_bytes(&self, configuration: &Configuration) -> f64 {
        self.structure.memory_bytes(configuration) / f64::from(configuration.workers)
    }

    /// The current size, unless memory is short or larger blocks would save real CPU.
    pub fn best_queue_bytes(&self, current: &Configuration, load: Load) -> u64 {
        Workload::new(&self.structure, load).best_queue_bytes(current)
    }

    /// The current size, unless smaller queues would lower the bill.
    pub fn cheapest_queue_bytes(&self, current: &Configuration, load: Load) -> u64 {
        Workload::new(&self.structure, load).cheapest_queue_bytes(current)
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
        let is_roomy = |bytes: &Interval| {
            bytes.high.max(memory_bytes.high)
                < self.allowance().memory_bytes as f64 * f64::from(configuration.workers)
        };
        let memory_bytes = trained(Figure::Memory).filter(is_roomy).unwrap_or(memory_bytes);
        let queueing_seconds = workload.queueing_seconds(configuration);
        let capacity = self.capacity(configuration, load).rate;
        // Costs hold best near the rate at which they were measured.
        let doubt = ((capacity / self.pressure.read_rates[0].max(1e-9)).log2().abs()).clamp(0.2, 1.0);
        let mut throughput = self.throughput.apply_with_doubt(&point, capacity, doubt);
        // Costs measured at a small part of the capacity include overheads that a full load would spread.
        throughput.high *= (throughput.expected / self.pressure.rate.max(1.0)).max(1.0).powf(0.15);
        let topology = self.topology();
        let cost = |cores: f64, bytes: f64| match topology.cost.basis {
            CostBasis::Used => topology.cost_of(cores, bytes),
            CostBasis::Reserved => topology.cost_of(
                f64::from(configuration.all_threads()),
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
            is_rough: self.is_rough() && !load.bulk,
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
