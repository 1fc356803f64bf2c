//! What a topology's operators really cost, as tables made from the samples of real runs.

use std::collections::BTreeMap;

use orientstream_predictor::Fault;
use orientstream_spec::{Configuration, Description, ExecutorSample, Role, Routing, Sample};
use serde::{Deserialize, Serialize};

/// Samples whose rates are within about this factor are taken together.
const RATE_STEP: f64 = 1.5;
/// Blocks that are this many times smaller, at the same rate, show what a block costs.
const SMALLER_BLOCKS: f64 = 4.0;
/// Keys of equal weight leave an executor up to this many times its even share.
const BY_CHANCE: f64 = 1.1;
const MOST_CONTENTION: f64 = 1.0;
const NOISE_RANGE: (f64, f64) = (0.01, 0.15);
const USUAL_BLOCK_RECORDS: f64 = 8192.0;
/// The runtime's redeploys take a millisecond or two, whatever the state.
const PAUSE_SECONDS: f64 = 0.002;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// In the order of the description's operators.
    pub operators: Vec<Costs>,
    /// CPU that no operator accounts for, by source records and blocks.
    pub overhead: Costs,
    /// How much longer work takes with every core busy than with one, as a share.
    pub contention: f64,
    /// How far a second's costs stray, as a share.
    pub noise: f64,
    /// The most records in a block, with queues of the default size.
    pub block_records: f64,
    /// A worker's memory without state.
    pub base_bytes: f64,
    pub pause_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// By rising rate. There is at least one.
    pub points: Vec<Point>,
    pub per_block: f64,
    /// CPU time for each second of work.
    pub cpu_share: f64,
    /// The share of its records in its busiest key group.
    pub hot_key: f64,
    pub state_bytes: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// Source records a second, in one worker.
    pub rate: f64,
    /// The operator's records for each source record, and its time for each of its own.
    pub records: f64,
    pub seconds: f64,
}

impl Costs {
    /// Between the two nearest points. Beyond the last, nothing more is known.
    pub(super) fn at(&self, rate: f64) -> Point {
        let above = self.points.partition_point(|point| point.rate < rate);
        let (Some(low), Some(high)) = (self.points.get(above.wrapping_sub(1)), self.points.get(above)) else {
            return self.points[above.min(self.points.len() - 1)];
        };
        // Amounts a second are what grows smoothly.
        let along = (rate - low.rate) / (high.rate - low.rate);
        let mix = |amount: fn(&Point) -> f64| {
            (1.0 - along) * low.rate * amount(low) + along * high.rate * amount(high)
        };
        let (records, seconds) = (mix(|it| it.records), mix(|it| it.records * it.seconds));
        Point {
            rate,
            records: records / rate,
            seconds: if records > 0.0 { seconds / records } else { low.seconds },
        }
    }
}

/// Samples of about one rate and block size, added up.
#[derive(Clone, Default)]
struct Stretch {
    /// Added up over the workers, so that its rates are one worker's.
    seconds: f64,
    threads: u32,
    /// For each operator, and then for the overhead, whose records and blocks are the sources'.
    work: Vec<ExecutorSample>,
}

impl Stretch {
    fn of(topology: &Description, sample: &Sample) -> Self {
        let (mut work, mut overhead) = (sample.totals(), ExecutorSample::default());
        overhead.cpu_seconds = (sample.cores * sample.period_seconds
            - work.iter().map(|it| it.cpu_seconds).sum::<f64>())
        .max(0.0);
        overhead.busy_seconds = overhead.cpu_seconds;
        for ((operator, measured), total) in topology.operators.iter().zip(&sample.operators).zip(&mut work) {
            if operator.role == Role::Reader {
                (overhead.records_in, overhead.blocks) =
                    (overhead.records_in + total.records_in, overhead.blocks + total.blocks);
            }
            // Waiting for a core is the simulator's to work out, and a sink writes more at once when it is loaded.
            if !operator.waits || operator.role == Role::Sink {
                total.busy_seconds = total.cpu_seconds;
            }
            if operator.routing == Routing::Broadcast {
                let copies = measured.executors.len() as u64;
                (total.busy_seconds, total.cpu_seconds) =
                    (total.busy_seconds / copies as f64, total.cpu_seconds / copies as f64);
                (total.records_in, total.blocks) = (total.records_in / copies, total.blocks / copies);
            }
        }
        work.push(overhead);
        let seconds = sample.period_seconds * f64::from(sample.configuration.workers);
        Self { seconds, threads: sample.configuration.threads, work }
    }

    fn add(&mut self, other: &Self) {
        self.work.resize(other.work.len(), ExecutorSample::default());
        self.work.iter_mut().zip(&other.work).for_each(|(sum, more)| sum.add(more));
        (self.seconds, self.threads) = (self.seconds + other.seconds, other.threads);
    }

    fn source(&self) -> &ExecutorSample {
        &self.work[self.work.len() - 1]
    }

    fn rate(&self) -> f64 {
        self.source().records_in as f64 / self.seconds
    }

    fn block_size(&self) -> f64 {
        self.source().records_in as f64 / self.source().blocks.max(1) as f64
    }

    fn cores(&self) -> f64 {
        self.work.iter().map(|it| it.cpu_seconds).sum::<f64>() / self.seconds
    }

    fn has_smaller_blocks_than(&self, other: &Self) -> bool {
        (self.rate() / other.rate()).ln().abs() < RATE_STEP.ln()
            && SMALLER_BLOCKS * self.block_size() < other.block_size()
    }
}

impl Calibration {
    /// `None` if no sound sample has a record in it.
    pub fn fit(topology: &Description, samples: &[Sample]) -> Option<Self> {
        let is_sound = |it: &&Sample| {
            !it.redeployed
                && Fault::find(topology, it).is_none()
                && it.operators.iter().all(|it| it.retries == 0)
        };
        let each = samples.iter().filter(is_sound).map(|sample| (sample, Stretch::of(topology, sample)));
        let each = Vec::from_iter(each.filter(|(_, stretch)| stretch.rate() > 0.0));
        let mut groups: BTreeMap<_, (Stretch, Vec<f64>)> = BTreeMap::new();
        for (sample, stretch) in &each {
            // Paced reading is lumpy, and what arrives is not.
            let rate = if sample.backlog() as f64 > sample.rate() || sample.rate() == 0.0 {
                stretch.rate()
            } else {
                sample.rate() / f64::from(sample.configuration.workers)
            };
            let blocks = (sample.configuration.queue_bytes, sample.block_interval_ms() < 10.0);
            let key = (rate.log(RATE_STEP).round() as i32, stretch.threads, blocks);
            let (sum, costs) = groups.entry(key).or_default();
            sum.add(stretch);
            costs.push(
                stretch.work.iter().map(|it| it.busy_seconds).sum::<f64>()
                    / stretch.source().records_in as f64,
            );
        }
        let noise = median(
            groups
                .values()
                .flat_map(|(_, costs)| costs.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs())),
        );
        let mut stretches = Vec::from_iter(groups.into_values().map(|(sum, _)| sum));
        stretches.sort_by(|a, b| a.rate().total_cmp(&b.rate()));
        let full = each.iter().filter(|(sample, it)| {
            it.source().blocks as f64 * sample.block_interval_ms() / 1e3 > 4.0 * it.seconds
        });
        let full = full.map(|(sample, it)| {
            it.block_size() * Configuration::DEFAULT_QUEUE_BYTES as f64
                / sample.configuration.queue_bytes as f64
        });
        let largest = stretches.iter().map(Stretch::block_size).fold(USUAL_BLOCK_RECORDS, f64::max);
        let stateless = |(sample, it): &(&Sample, Stretch)| {
            sample.memory_bytes.saturating_sub(it.work.iter().map(|it| it.state_bytes).sum()) as f64
                / f64::from(sample.configuration.workers)
        };
        let mut fitted = Self {
            operators: Vec::new(),
            overhead: Costs::default(),
            contention: contention(&stretches, f64::from(topology.machine.cores)),
            noise: noise.unwrap_or(0.0).clamp(NOISE_RANGE.0, NOISE_RANGE.1),
            block_records: full.reduce(f64::max).filter(|records| *records > 256.0).unwrap_or(largest),
            base_bytes: median(each.iter().map(stateless))?,
            pause_seconds: PAUSE_SECONDS,
        };
        let mut costs =
            Vec::from_iter((0..=topology.operators.len()).map(|at| fitted.costs(topology, &stretches, at)));
        fitted.overhead = costs.pop()?;
        for (at, costs) in costs.iter_mut().enumerate() {
            costs.state_bytes = each.iter().map(|(_, it)| it.work[at].state_bytes).max()? as f64;
            costs.hot_key =
                median(each.iter().filter_map(|(sample, _)| hot_key(topology, sample, at))).unwrap_or(0.0);
        }
        Some(Self { operators: costs, ..fitted })
    }

    /// How many times longer work takes while `busy` of a worker's `cores` are in use.
    pub(super) fn crowding(&self, busy: f64, cores: f64) -> f64 {
        1.0 + self.contention * fullness(busy, cores)
    }

    fn costs(&self, topology: &Description, stretches: &[Stretch], at: usize) -> Costs {
        let pairs = stretches.iter().flat_map(|small| {
            stretches.iter().filter(|it| small.has_smaller_blocks_than(it)).map(move |large| (small, large))
        });
        let per_block = median(pairs.filter_map(|(small, large)| {
            let each = |it: &Stretch| {
                [it.work[at].busy_seconds, it.work[at].blocks as f64]
                    .map(|sum| sum / it.source().records_in as f64)
            };
            let ([more_time, more_blocks], [time, blocks]) = (each(small), each(large));
            (more_blocks > 2.0 * blocks)
                .then(|| ((more_time - time) / (more_blocks - blocks)).clamp(0.0, 0.9 * time / blocks))
        }));
        let is_lookup = topology.operators.get(at).is_some_and(|it| it.waits && it.role == Role::Bolt);
        let per_block = per_block.filter(|it| it.is_finite() && !is_lookup).unwrap_or(0.0);
        let sum =
            |part: fn(&ExecutorSample) -> f64| stretches.iter().map(|it| part(&it.work[at])).sum::<f64>();
        let cpu_share = (sum(|it| it.cpu_seconds) / sum(|it| it.busy_seconds).max(1e-12)).min(1.0);
        let usual =
            stretches.iter().filter(|small| stretches.iter().all(|it| !small.has_smaller_blocks_than(it)));
        let points = usual.map(|stretch| {
            let (work, crowding) =
                (stretch.work[at], self.crowding(stretch.cores(), f64::from(topology.machine.cores)));
            let is_overhead = at == topology.operators.len();
            let alone =
                work.busy_seconds / if is_overhead { 1.0 } else { 1.0 + (crowding - 1.0) * cpu_share };
            Point {
                rate: stretch.rate(),
                records: work.records_in as f64 / stretch.source().records_in as f64,
                seconds: (alone - per_block * work.blocks as f64).max(0.1 * alone)
                    / work.records_in.max(1) as f64,
            }
        });
        let mut points = Vec::from_iter(points);
        points.dedup_by_key(|point| point.rate);
        Costs { points, per_block, cpu_share, ..Costs::default() }
    }
}

fn fullness(busy: f64, cores: f64) -> f64 {
    ((busy - 1.0) / (cores - 1.0).max(1.0)).clamp(0.0, 1.0)
}

/// From the CPU time of a record at the highest rate with one thread, and at the highest of all.
fn contention(stretches: &[Stretch], cores: f64) -> f64 {
    let (Some(one), Some(all)) = (stretches.iter().rfind(|it| it.threads == 1), stretches.last()) else {
        return 0.0;
    };
    let fuller = fullness(all.cores(), cores) - fullness(one.cores(), cores);
    let slower = (all.cores() / all.rate()) / (one.cores() / one.rate()) - 1.0;
    if fuller > 0.25 { (slower / fuller).clamp(0.0, MOST_CONTENTION) } else { 0.0 }
}

/// The share of one key group that would explain how much more the busiest executor got.
fn hot_key(topology: &Description, sample: &Sample, at: usize) -> Option<f64> {
    let records = sample.operators[at].executors.iter().map(|it| it.records_in as f64);
    let (all, executors) = (records.clone().sum::<f64>(), records.len() as f64);
    let is_telling =
        topology.operators[at].routing == Routing::Keyed && executors > 1.0 && all > 1000.0 * executors;
    let (busiest, even) = (records.fold(0.0, f64::max) / all, 1.0 / executors);
    is_telling.then(|| if busiest > BY_CHANCE * even { (busiest - even) / (1.0 - even) } else { 0.0 })
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values.filter(|value| value.is_finite()));
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
