//! Turns the engine's counters into one sample a period, and into the totals of the run.

use std::sync::Arc;
use std::time::Instant;

use orientstream_spec::{CheckpointSample, ExecutorSample, OperatorSample, Role, Sample, SourceSample};

use super::State;
use super::latency::Latencies;
use super::node::Node;
use crate::children::{self, Totals};
use crate::system::{ProcessGauge, peak_memory_bytes, process_cpu_seconds};
use crate::{Arrivals, Inlet, Outcome};

pub struct Sampler {
    pub inlets: Vec<Arc<dyn Inlet>>,
    started: Instant,
    sampled_at: Instant,
    cpu_at_start: f64,
    cpu_seconds: f64,
    gauge: ProcessGauge,
    /// For each source: records received by some instant, and the rate until then.
    received: Vec<(f64, Instant, f64)>,
    latencies: Latencies,
    totals: Outcome,
}

/// What is read outside the engine's lock.
pub struct Readings {
    now: Instant,
    arrivals: Vec<Arrivals>,
    memory_bytes: u64,
    children: Totals,
    network_rate: f64,
}

impl Sampler {
    pub fn new(inlets: Vec<Arc<dyn Inlet>>, started: Instant) -> Self {
        let cpu_seconds = process_cpu_seconds() + children::totals().cpu_seconds;
        let so_far = |inlet: &Arc<dyn Inlet>| inlet.arrivals(started).received.unwrap_or((0.0, started));
        Self {
            received: inlets.iter().map(so_far).map(|(records, at)| (records, at, 0.0)).collect(),
            inlets,
            started,
            sampled_at: started,
            cpu_at_start: cpu_seconds,
            cpu_seconds,
            gauge: ProcessGauge::new(),
            latencies: Latencies::default(),
            totals: Outcome::default(),
        }
    }

    pub fn read(&mut self) -> Readings {
        let (memory_bytes, network_rate) =
            (self.gauge.memory_bytes(), self.gauge.network_rate(Instant::now()));
        let now = Instant::now();
        Readings {
            now,
            arrivals: self.inlets.iter().map(|inlet| inlet.arrivals(now)).collect(),
            memory_bytes,
            children: children::totals(),
            network_rate,
        }
    }

    /// Ends the period.
    pub fn sample(&mut self, state: &mut State, readings: Readings) -> Sample {
        let Readings { now, arrivals, memory_bytes, children, network_rate } = readings;
        let memory_bytes = memory_bytes + children.memory_bytes;
        let period_seconds = (now - std::mem::replace(&mut self.sampled_at, now)).as_secs_f64().max(1e-6);
        let cpu_before =
            std::mem::replace(&mut self.cpu_seconds, process_cpu_seconds() + children.cpu_seconds);
        let is_own: Vec<bool> = (0..arrivals.len()).map(|source| !state.is_only_tapped(source)).collect();
        let being_read =
            (0..arrivals.len()).filter(|source| is_own[*source] && state.sources[*source].reading);
        let unread = being_read.filter_map(|source| arrivals[source].oldest);
        let on_their_way = state.flow.nodes.iter().filter_map(Node::oldest_record);
        let gathered = state.jobs.as_ref().and_then(|jobs| jobs.oldest_record());
        let oldest =
            on_their_way.chain(unread).chain(gathered).chain(state.barriers.oldest_uncommitted()).min();
        let latency = state.latencies.summary(now - oldest.unwrap_or(now));
        state.latencies.drain_into(&mut self.latencies);

        let operators: Vec<OperatorSample> =
            state.flow.nodes.iter_mut().map(|it| end_period(it, period_seconds, now)).collect();
        for (node, operator) in state.flow.nodes.iter().zip(&operators) {
            self.totals.dead_letters += operator.dead_letters;
            self.totals.late_records += operator.late_records;
            match node.role {
                Role::Reader if node.consumers.is_empty() => {}
                Role::Reader => self.totals.records_in += operator.total().records_in,
                Role::Sink => {
                    self.totals.records_out +=
                        operator.total().records_in.saturating_sub(operator.dead_letters)
                }
                Role::Bolt => {}
            }
        }
        self.totals.peak_memory_bytes = self.totals.peak_memory_bytes.max(memory_bytes);
        let next =
            CheckpointSample { stored_bytes: state.barriers.period.stored_bytes, ..Default::default() };
        let checkpoints = std::mem::replace(&mut state.barriers.period, next);
        self.totals.checkpoints.add(&checkpoints);

        let (mut sources, jobs) = (Vec::new(), state.sample_jobs());
        let each = state.sources.iter_mut().zip(arrivals).zip(&mut self.received);
        for (index, ((source, arrivals), last)) in each.enumerate() {
            if let Some((records, at)) = arrivals.received.filter(|(_, at)| *at > last.1) {
                *last = (records, at, (records - last.0).max(0.0) / (at - last.1).as_secs_f64());
            }
            let read = operators[source.node].total();
            let read_rate = read.records_in as f64 / period_seconds;
            let rate = if arrivals.received.is_some() && !arrivals.bulk { last.2 } else { read_rate };
            let (mut block_interval_ms, mut low_load) =
                (source.controller.interval_seconds() * 1e3, source.controller.load_is_low());
            let seconds_per_record = state.flow.nodes[source.node].estimate.path_seconds;
            source.controller.observe(rate, read.records_in as f64 / read.blocks as f64, seconds_per_record);
            if !is_own[index] {
                sources.push(SourceSample {
                    operator: source.node,
                    low_load: true,
                    ..SourceSample::default()
                });
                continue;
            }
            let Arrivals { backlog, bulk, brokers, partitions, busiest_partition, .. } = arrivals;
            // The last period of a bulk input is still bulk, and nothing arrives at a spout that has ended.
            let bulk = bulk && (source.reading || read_rate > 0.0);
            let (rate, mut backlog) = if source.reading { (rate, backlog) } else { (read_rate.min(rate), 0) };
            if let Some((running, sample)) = state.jobs.as_ref().zip(jobs.as_ref()).filter(|_| !bulk) {
                (block_interval_ms, low_load) =
                    (sample.block_interval_ms, running.controller.load_is_low(sample.slots));
                backlog += running.backlog(index);
            }
            sources.push(SourceSample {
                operator: source.node,
                rate,
                backlog,
                bulk,
                block_interval_ms,
                low_load,
                brokers,
                partitions,
                busiest_partition,
            });
        }
        Sample {
            at_seconds: (now - self.started).as_secs_f64(),
            period_seconds,
            configuration: state.configuration.clone(),
            redeployed: std::mem::take(&mut state.redeployed),
            latency,
            cores: (self.cpu_seconds - cpu_before) / period_seconds,
            memory_bytes,
            network_rate,
            checkpoints,
            jobs,
            optional: Vec::new(),
            only_optional: false,
            workers: Vec::new(),
            worker_trouble: None,
            sources,
            operators,
        }
    }

    pub fn outcome(self) -> Outcome {
        Outcome {
            wall_seconds: (self.sampled_at - self.started).as_secs_f64(),
            cpu_seconds: self.cpu_seconds - self.cpu_at_start,
            peak_memory_bytes: self
                .totals
                .peak_memory_bytes
                .max(peak_memory_bytes().unwrap_or(0) + children::totals().peak_memory_bytes),
            latency: self.latencies.summary(std::time::Duration::ZERO),
            ..self.totals
        }
    }
}

fn end_period(node: &mut Node, period_seconds: f64, now: Instant) -> OperatorSample {
    let mut executors = vec![ExecutorSample::default(); node.active];
    for (number, executor) in node.executors.iter_mut().enumerate() {
        if executor.unblock(now) {
            executor.blocked_since = Some(now);
        }
        let state_bytes = executor.period.state_bytes;
        executors[number % node.active].add(&executor.period);
        executor.period = ExecutorSample { state_bytes, ..ExecutorSample::default() };
        if executor.running.is_some_and(|(_, age)| age.is_some())
            && executors[number % node.active].blocks == 0
        {
            // It finished nothing, so it was not idle but stuck on one block.
            executors[number % node.active].idle_seconds -=
                executor.started.map_or(0.0, |at| (now - at).as_secs_f64());
        }
    }
    for executor in &mut executors {
        executor.idle_seconds =
            (executor.idle_seconds + period_seconds - executor.busy_seconds - executor.blocked_seconds)
                .max(0.0);
    }
    OperatorSample {
        arrived: std::mem::replace(&mut node.period.arrived, vec![0; node.inputs.len()]),
        queued_records: node.queued_rows() as u64,
        queued_bytes: node.queued_bytes() as u64,
        dead_letters: std::mem::take(&mut node.period.dead_letters),
        late_records: std::mem::take(&mut node.period.late_records),
        retries: std::mem::take(&mut node.period.retries),
        executors,
    }
}
