//! The queues themselves, a quarter of a second at a time.
//!
//! Each operator's busiest executor is a server with a queue, and so are the busiest worker's pool and its cores.
//! Work is counted in source records.

use std::collections::VecDeque;

use orientstream_spec::ibloc::{self, Budget};
use orientstream_spec::{
    Configuration, Description, ExecutorSample, Latency, OperatorSample, PartitionShare, Role, Routing,
    Sample, SourceSample,
};

use super::layout::Layout;
use super::noise::Noise;
use super::{Assumptions, Calibration};

const STEPS: usize = 4;
const STEP: f64 = 1.0 / STEPS as f64;
const BLOCKS_IN_QUEUE: f64 = 4.0;
const BYTES_PER_THREAD: f64 = 150e3;
const BYTES_PER_EXECUTOR: f64 = 40e3;

pub(super) struct Network<'a> {
    pub topology: &'a Description,
    pub calibration: &'a Calibration,
    pub now: f64,
    assumptions: Assumptions,
    budget: Budget,
    layout: Layout,
    noise: Noise,
    /// For each step with records that are still unread: its start, and what came and what is left of that.
    unread: VecDeque<(f64, f64, f64)>,
    backlog: f64,
    /// At each operator, then at the pool and at the cores.
    queued: Vec<f64>,
    paused_seconds: f64,
    redeployed: bool,
    /// In the last second.
    served: f64,
    busy_cores: f64,
    /// For each operator, what rounding its records has left over.
    fractions: Vec<f64>,
}

/// What one source record asks of an operator in this second.
#[derive(Clone, Copy)]
struct Ask {
    records: f64,
    blocks: f64,
    /// Over all its executors.
    seconds: f64,
}

/// How a source cuts its blocks in this second.
struct Cutting {
    interval: f64,
    records: f64,
    most_records: f64,
}

impl<'a> Network<'a> {
    pub fn new(
        topology: &'a Description,
        calibration: &'a Calibration,
        assumptions: Assumptions,
        start: Configuration,
    ) -> Self {
        Self {
            topology,
            calibration,
            now: 0.0,
            budget: Budget::of(topology),
            layout: Layout::new(topology, calibration, &assumptions, start),
            noise: Noise::new(assumptions.seed),
            assumptions,
            unread: VecDeque::new(),
            backlog: 0.0,
            queued: vec![0.0; topology.operators.len() + 2],
            paused_seconds: 0.0,
            redeployed: false,
            served: 0.0,
            busy_cores: 0.0,
            fractions: vec![0.0; topology.operators.len()],
        }
    }

    pub fn configuration(&self) -> &Configuration {
        &self.layout.configuration
    }

    pub fn deploy(&mut self, configuration: Configuration, pause_seconds: f64) {
        self.layout = Layout::new(self.topology, self.calibration, &self.assumptions, configuration);
        (self.paused_seconds, self.redeployed) = (self.paused_seconds + pause_seconds, true);
    }

    pub fn run_second(&mut self, arrivals: f64) -> Sample {
        let (workers, cores) =
            (f64::from(self.configuration().workers), f64::from(self.topology.machine.cores));
        let rate = if self.backlog > 0.0 && self.served > 0.0 { self.served } else { arrivals }.max(1.0);
        let crowding = self.calibration.crowding(self.busy_cores / workers, cores);
        let mut asks = self.asks_of_records(rate, crowding);
        let cutting = self.cutting(&asks, rate / workers);
        self.add_blocks(&mut asks, &cutting, rate, crowding);
        let unqueued = self.unqueued_seconds(&asks, &cutting, rate / workers);
        let overhead = &self.calibration.overhead;
        let overhead = overhead.at(rate / workers).seconds + overhead.per_block / cutting.records;
        let servers = self.servers(&asks, overhead);

        let (mut served, mut worked, mut longest_wait, mut blocked) = (0.0, 0.0, 0.0_f64, 0.0);
        for _ in 0..STEPS {
            // Four independent steps have half of this deviation together.
            let luck = self.noise.factor(1.4 * self.calibration.noise);
            let (taken, wait) = self.step(arrivals * STEP, &servers, luck, cutting.most_records * workers);
            (served, worked, longest_wait) = (served + taken, worked + taken * luck, longest_wait.max(wait));
            blocked += if self.backlog > 0.0 { STEP } else { 0.0 };
        }
        self.served = served;
        let operators = self.measure(&asks, &servers, worked, blocked);
        let cpu =
            asks.iter().zip(&self.calibration.operators).map(|(ask, costs)| ask.seconds * costs.cpu_share);
        self.busy_cores = self.assumptions.standing_cores + worked * (overhead + cpu.sum::<f64>());
        let p99_ms = if served + self.backlog > 0.0 { 1e3 * (unqueued + longest_wait) } else { 0.0 };
        Sample {
            at_seconds: self.now,
            period_seconds: 1.0,
            configuration: self.configuration().clone(),
            redeployed: std::mem::take(&mut self.redeployed),
            latency: Latency { p50_ms: p99_ms - 500.0 * unqueued.min(p99_ms / 1e3), p99_ms, max_ms: p99_ms },
            cores: self.busy_cores,
            memory_bytes: self.memory_bytes(&operators),
            network_rate: 0.0,
            checkpoints: Default::default(),
            jobs: None,
            optional: Vec::new(),
            only_optional: false,
            workers: Vec::new(),
            worker_trouble: None,
            sources: self.sources(&asks, arrivals, &cutting),
            operators,
        }
    }

    /// Without the cost of blocks, whose size depends on this.
    fn asks_of_records(&mut self, rate: f64, crowding: f64) -> Vec<Ask> {
        let each = self.calibration.operators.iter().zip(&self.layout.places);
        // Each worker combines only what it sees.
        let rate = rate / f64::from(self.configuration().workers);
        let ask = each.map(|(costs, places)| {
            let (point, luck) = (costs.at(rate), self.noise.factor(0.7 * self.calibration.noise));
            let slowed = 1.0 + (crowding - 1.0) * costs.cpu_share;
            Ask {
                records: point.records,
                blocks: 0.0,
                seconds: point.records * places.copies * point.seconds * slowed * luck,
            }
        });
        ask.collect()
    }

    /// Of an operator's time for a source record, the part that falls on its busiest executor.
    fn on_busiest(&self, operator: usize, ask: &Ask) -> f64 {
        ask.seconds * self.layout.places[operator].busiest_executor / self.layout.places[operator].copies
    }

    fn cutting(&self, asks: &[Ask], worker_rate: f64) -> Cutting {
        let configuration = self.configuration();
        let each = asks
            .iter()
            .enumerate()
            .map(|(at, ask)| self.on_busiest(at, ask) * f64::from(configuration.workers));
        let (path, slowest) =
            each.fold((0.0, 0.0_f64), |(sum, most), seconds| (sum + seconds, most.max(seconds)));
        let fixed = self.assumptions.block_interval.map(|interval| interval.as_secs_f64());
        let interval = fixed.unwrap_or_else(|| ibloc::interval(self.budget.stage, worker_rate, path));
        let fit = self.calibration.block_records * configuration.queue_bytes as f64
            / Configuration::DEFAULT_QUEUE_BYTES as f64;
        let most_records = fit.min(self.budget.queue / slowest).max(1.0);
        let is_behind = self.backlog > worker_rate * interval;
        let records =
            if is_behind { most_records } else { (worker_rate * interval).clamp(1.0, most_records) };
        Cutting { interval, records, most_records }
    }

    fn add_blocks(&self, asks: &mut [Ask], cutting: &Cutting, rate: f64, crowding: f64) {
        let workers = f64::from(self.configuration().workers);
        for (at, operator) in self.topology.operators.iter().enumerate() {
            let sent = operator.inputs.iter().map(|&input| match self.topology.operators[input].holds {
                true => asks[input]
                    .blocks
                    .min(workers * self.layout.places[input].width / self.budget.hold / rate),
                false => asks[input].blocks,
            });
            let blocks = match operator.routing {
                _ if operator.role == Role::Reader => asks[at].records / cutting.records,
                Routing::Shared => sent.sum(),
                Routing::Keyed | Routing::Broadcast => sent.sum::<f64>() * self.layout.places[at].width,
            };
            asks[at].blocks = blocks.min(asks[at].records * self.layout.places[at].copies);
            asks[at].seconds += asks[at].blocks * self.calibration.operators[at].per_block * crowding;
        }
    }

    /// Each server's time for a source record.
    fn servers(&self, asks: &[Ask], overhead: f64) -> Vec<f64> {
        let (configuration, cores) = (self.configuration(), self.topology.machine.cores);
        let (mut pool, mut cpu) = (0.0, overhead / f64::from(configuration.workers));
        let mut servers = Vec::with_capacity(self.queued.len());
        for (at, (operator, ask)) in self.topology.operators.iter().zip(asks).enumerate() {
            let own = ask.seconds * self.layout.places[at].busiest_worker / self.layout.places[at].copies;
            pool += if operator.waits { 0.0 } else { own };
            cpu += own * self.calibration.operators[at].cpu_share;
            servers
                .push(self.on_busiest(at, ask).max(operator.max_rate.map_or(0.0, |most| ask.records / most)));
        }
        let standing = self.assumptions.standing_cores / f64::from(configuration.workers);
        let free = (f64::from(cores) - standing).max(1e-6);
        servers.extend([pool / f64::from(configuration.threads.min(cores)), cpu / free]);
        servers
    }

    /// The way of a block's first record through empty queues.
    fn unqueued_seconds(&self, asks: &[Ask], cutting: &Cutting, worker_rate: f64) -> f64 {
        let block = cutting.records * f64::from(self.configuration().workers);
        let mut reached: Vec<(f64, f64)> = Vec::with_capacity(asks.len());
        for (at, (operator, ask)) in self.topology.operators.iter().zip(asks).enumerate() {
            let inputs = operator.inputs.iter().map(|&input| reached[input]);
            let (worked, held) =
                inputs.fold((0.0_f64, 0.0_f64), |most, it| (most.0.max(it.0), most.1.max(it.1)));
            let one_record = self.calibration.operators[at].at(worker_rate).seconds;
            let hold = if operator.holds { self.budget.hold } else { 0.0 };
            // A commit flushes what the stages before it hold.
            let (worked, held) =
                if operator.awaits_commit() { (worked + hold, 0.0) } else { (worked, held + hold) };
            reached.push((worked + (block * self.on_busiest(at, ask)).max(one_record), held));
        }
        let gathering = cutting.interval.min(cutting.most_records / worker_rate);
        gathering + reached.iter().map(|(worked, held)| worked + held).fold(0.0, f64::max)
    }

    /// Returns the records let in, and the longest time that one of them waits in the source and in queues.
    fn step(&mut self, arrivals: f64, servers: &[f64], luck: f64, full_blocks: f64) -> (f64, f64) {
        if arrivals > 0.0 {
            self.unread.push_back((self.now, arrivals, arrivals));
            self.backlog += arrivals;
        }
        let paused = self.paused_seconds.min(STEP);
        (self.paused_seconds, self.now) = (self.paused_seconds - paused, self.now + STEP);
        let done = |server: &f64| (STEP - paused) / (server * luck).max(1e-15);
        let room = servers.iter().zip(&self.queued).map(|(server, queued)| {
            done(server) + (BLOCKS_IN_QUEUE * full_blocks).min(self.budget.queue / server.max(1e-15)) - queued
        });
        let taken = room.fold(self.backlog, f64::min).max(0.0);
        let mut queueing = 0.0_f64;
        for (server, queued) in servers.iter().zip(&mut self.queued) {
            *queued = (*queued + taken - done(server)).max(0.0);
            queueing = queueing.max(*queued * server);
        }
        let mut left = taken;
        while let Some((_, _, records)) = self.unread.pop_front_if(|(_, _, records)| *records <= left + 1e-6)
        {
            left -= records;
        }
        let Some((start, came, records)) = self.unread.front_mut() else {
            self.backlog = 0.0;
            return (taken, queueing);
        };
        (*records, self.backlog) = (*records - left, self.backlog - taken);
        (taken, queueing + self.now - (*start + STEP * (1.0 - *records / *came)))
    }

    /// `worked` is the source records served, each weighted by its luck.
    fn measure(&mut self, asks: &[Ask], servers: &[f64], worked: f64, blocked: f64) -> Vec<OperatorSample> {
        let fullest = (0..servers.len()).max_by(|a, b| servers[*a].total_cmp(&servers[*b])).unwrap_or(0);
        let queue_bytes = (self.configuration().queue_bytes * u64::from(self.configuration().workers)) as f64;
        let full = BLOCKS_IN_QUEUE * self.calibration.block_records * queue_bytes
            / Configuration::DEFAULT_QUEUE_BYTES as f64;
        let mut all = Vec::with_capacity(asks.len());
        for (at, (operator, ask)) in self.topology.operators.iter().zip(asks).enumerate() {
            let (places, costs) = (&self.layout.places[at], &self.calibration.operators[at]);
            let exact = self.fractions[at] + self.served * ask.records;
            let records = exact.floor();
            self.fractions[at] = exact - records;
            let busy = if records > 0.0 {
                worked * ask.seconds * records / (self.served * ask.records)
            } else {
                0.0
            };
            let blocks = (self.served * ask.blocks).ceil().min(records * places.copies);
            let mut before = 0.0;
            let executors = places.executors.iter().map(|share| {
                // Whole numbers that add up.
                let part =
                    |whole: f64| ((before + share) * whole + 1e-6) as u64 - (before * whole + 1e-6) as u64;
                let (records_in, blocks, busy_seconds) =
                    (part(records), part(blocks / places.copies), busy * share / places.copies);
                before += share;
                ExecutorSample {
                    busy_seconds,
                    blocked_seconds: if at < fullest { blocked * (1.0 - busy_seconds).max(0.0) } else { 0.0 },
                    idle_seconds: (1.0 - busy_seconds).max(0.0),
                    cpu_seconds: busy_seconds * costs.cpu_share,
                    blocks,
                    records_in,
                    records_out: records_in,
                    state_bytes: (costs.state_bytes * share) as u64,
                }
            });
            // What waits for the pool or the cores stands before the first operator that computes.
            let shared = if at == 1 { self.queued[asks.len()].max(self.queued[asks.len() + 1]) } else { 0.0 };
            let (queued, sent) = (
                self.queued[at].max(shared),
                operator.inputs.iter().map(|&it| asks[it].records).sum::<f64>(),
            );
            all.push(OperatorSample {
                arrived: operator
                    .inputs
                    .iter()
                    .map(|&it| (records * asks[it].records / sent).round() as u64)
                    .collect(),
                queued_records: (queued * ask.records) as u64,
                queued_bytes: (queue_bytes * (queued / full).min(1.0)) as u64,
                executors: executors.collect(),
                ..OperatorSample::default()
            });
        }
        all
    }

    fn memory_bytes(&self, operators: &[OperatorSample]) -> u64 {
        let (configuration, places) = (self.configuration(), &self.layout.places);
        let each = self.topology.operators.iter().zip(places);
        let executors: f64 = each
            .map(|(it, places)| places.width * (BYTES_PER_EXECUTOR + f64::from(it.waits) * BYTES_PER_THREAD))
            .sum();
        let worker =
            self.calibration.base_bytes + executors + BYTES_PER_THREAD * f64::from(configuration.threads);
        let state: f64 = self
            .calibration
            .operators
            .iter()
            .zip(places)
            .map(|(costs, places)| costs.state_bytes * places.copies)
            .sum();
        (f64::from(configuration.workers) * worker + state) as u64
            + operators.iter().map(|it| it.queued_bytes).sum::<u64>()
    }

    fn sources(&self, asks: &[Ask], arrivals: f64, cutting: &Cutting) -> Vec<SourceSample> {
        let Assumptions { partitions, hot_partition, .. } = self.assumptions;
        let uncut = (arrivals * cutting.interval)
            .min(cutting.records * f64::from(self.configuration().workers))
            / 2.0;
        let readers = self.topology.operators.iter().enumerate().filter(|(_, it)| it.role == Role::Reader);
        let source = |(operator, _): (usize, _)| SourceSample {
            operator,
            rate: arrivals * asks[operator].records,
            backlog: ((self.backlog + uncut) * asks[operator].records) as u64,
            block_interval_ms: 1e3 * cutting.interval,
            partitions,
            busiest_partition: (partitions > 0)
                .then(|| PartitionShare { number: 0, share: hot_partition.max(1.0 / f64::from(partitions)) }),
            ..SourceSample::default()
        };
        readers.map(source).collect()
    }
}
