//! The structural model in reverse: the smallest configuration that has a given capacity.

use orientstream_spec::{Configuration, CostBasis, Role, Routing};

use super::executors_of;
use super::workload::{Bottleneck, Capacity, Stage, Width, Workload};

/// Where one operator limits the topology, the others keep this much in hand so as not to join it.
const SLACK_BESIDE_BOTTLENECK: f64 = 1.25;
/// With all threads busy, a block that finds no free executor goes on in another thread, whose cache lacks it.
const SLACK_FOR_BULK: f64 = 2.0;
/// Under skew, executors and workers are added until the busiest is within this factor of the best it can be.
const SKEW_KNEE: f64 = 1.1;
/// A worker with this many times its even share has it because of the partitions.
const UNEVEN: f64 = 1.3;
const LARGEST_QUEUE_BYTES: u64 = 8 << 20;
/// Queues double only to save this share of the CPU, and this many cores.
const WORTHWHILE_SAVING: f64 = 0.1;
const WORTHWHILE_PAID_SAVING: f64 = 0.01;
/// Until blocks of different sizes have shown what one costs.
const USUAL_SECONDS_PER_BLOCK: f64 = 3e-5;
const BUSIEST_WITH_SMALL_QUEUES: f64 = 0.5;
const FULLEST_WITH_QUEUES: f64 = 0.7;
const KEYED_ROOM: f64 = 1.05;
/// Workers are counted so that state has room to grow.
const FULLEST_MEMORY: f64 = 0.75;

/// Capacities, in source records a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wanted {
    /// For threads, which cost most and are quick to add.
    pub tight: f64,
    /// For executors, which cost almost nothing, and for workers, which are slow to add.
    pub roomy: f64,
}

impl Wanted {
    pub fn exactly(capacity: f64) -> Self {
        Self { tight: capacity, roomy: capacity }
    }
}

/// The least of `least..=most` that `suffices`, or else `most`. More than enough must suffice too.
fn fewest(mut least: u32, mut most: u32, suffices: impl Fn(u32) -> bool) -> u32 {
    while least < most {
        let middle = least.midpoint(most);
        (least, most) = if suffices(middle) { (least, middle) } else { (middle + 1, most) };
    }
    most
}

impl Workload<'_> {
    fn useful_executors(&self, stage: &Stage, workers: u32) -> u32 {
        let (bounds, width) = (stage.operator.bounds, |executors| Width { workers, executors });
        let most = match (stage.operator.waits, stage.profile.service.knee) {
            (true, Some(knee)) => knee.executors.div_ceil(workers),
            (true, None) => bounds.max,
            (false, _) => self.structure.allowance.cores,
        };
        let most = most.clamp(bounds.min, bounds.max);
        let knee =
            stage.busiest_share(width(most)) * if stage.is_skewed(width(most)) { SKEW_KNEE } else { 1.0 };
        fewest(bounds.min, most, |executors| stage.busiest_share(width(executors)) <= knee)
    }

    fn with_executors(
        &self,
        like: &Configuration,
        workers: u32,
        executors: impl Fn(&Stage) -> u32,
    ) -> Configuration {
        let parallelism =
            self.stages.iter().map(|stage| (stage.operator.id.clone(), executors(stage))).collect();
        Configuration { workers, parallelism, threads: self.structure.allowance.cores, ..*like }
    }

    fn widest(&self, like: &Configuration, workers: u32) -> Configuration {
        self.with_executors(like, workers, |stage| self.useful_executors(stage, workers))
    }

    /// The capacity of the largest configuration worth running on `workers`.
    pub fn ceiling(&self, current: &Configuration, workers: u32) -> Capacity {
        let ceiling = self.capacity(&self.widest(current, workers));
        let readers = self.stages.iter().enumerate().filter(|(_, stage)| stage.operator.role == Role::Reader);
        let busiest = readers.max_by(|a, b| a.1.records.total_cmp(&b.1.records));
        match (
            ceiling.bottleneck,
            busiest.map(|(index, reader)| (index, reader.spread.busiest_worker(workers))),
        ) {
            (Bottleneck::Executors(_) | Bottleneck::Threads | Bottleneck::Cores, Some((reader, share)))
                if share > UNEVEN / f64::from(workers) =>
            {
                Capacity { bottleneck: Bottleneck::Partitions(reader, share), ..ceiling }
            }
            _ => ceiling,
        }
    }

    /// The fewest that can sustain `rate` and hold the state, or come as close as more would.
    pub fn fewest_workers(&self, rate: f64, current: &Configuration) -> u32 {
        let most = self.structure.topology.limits.workers;
        if most == 1 {
            return 1;
        }
        let best = self.ceiling(current, most);
        let is_uneven = matches!(best.bottleneck, Bottleneck::Skew(..) | Bottleneck::Partitions(..));
        let rate = rate.min(best.rate / if is_uneven { SKEW_KNEE } else { 1.0 });
        fewest(1, most, |workers| {
            let bytes = self.structure.memory_bytes(&Configuration { workers, ..current.clone() });
            bytes / f64::from(workers) <= FULLEST_MEMORY * self.structure.allowance.memory_bytes as f64
                && self.ceiling(current, workers).rate >= rate
        })
    }

    /// The fewest executors and threads on `workers` that give `wanted`, or come as close as the limits allow.
    pub fn smallest_for(&self, wanted: Wanted, current: &Configuration, workers: u32) -> Configuration {
        let most = SLACK_BESIDE_BOTTLENECK * self.ceiling(current, workers).rate;
        let mut smallest = self.with_executors(current, workers, |stage| {
            // Each keyed executor cuts the blocks smaller, which takes threads.
            let is_dear =
                self.are_threads_paid() && stage.operator.routing == Routing::Keyed && !stage.operator.waits;
            let room = if is_dear { wanted.roomy.min(KEYED_ROOM * wanted.tight) } else { wanted.roomy };
            let is_spread =
                self.load.bulk && stage.operator.routing == Routing::Shared && !stage.operator.waits;
            let rate = room.max(wanted.tight).min(most) * if is_spread { SLACK_FOR_BULK } else { 1.0 };
            if rate > 0.0 && !stage.profile.cost.is_known() && stage.profile.cost.inherited.is_none() {
                return executors_of(current, stage.operator);
            }
            fewest(stage.operator.bounds.min, self.useful_executors(stage, workers), |executors| {
                self.busiest_executor(stage, Width { workers, executors }, current.queue_bytes).at(rate)
                    <= 1.0
            })
        });
        let rate = wanted.tight.min(most);
        smallest.threads = self.threads_for(rate, &smallest).min(self.structure.allowance.cores);
        if !self.are_threads_paid() || rate == 0.0 {
            return smallest;
        }
        let filled = self.filling_threads(&smallest);
        if self.threads_for(rate, &filled) <= smallest.threads { filled } else { smallest }
    }

    /// With the executors to keep all its threads busy, which are paid for and can then take a sudden rise.
    fn filling_threads(&self, least: &Configuration) -> Configuration {
        let (workers, rate) = (least.workers, self.pool(least).capacity(f64::from(least.threads)));
        let filled = self.with_executors(least, workers, |stage| {
            let executors = executors_of(least, stage.operator);
            let most = if stage.operator.waits {
                executors
            } else {
                self.useful_executors(stage, workers).min(least.threads)
            };
            fewest(executors, most.max(executors), |executors| {
                self.busiest_executor(stage, Width { workers, executors }, least.queue_bytes).at(rate) <= 1.0
            })
        });
        Configuration { threads: least.threads, ..filled }
    }

    /// In each worker, whatever the limits.
    pub fn threads_for(&self, rate: f64, configuration: &Configuration) -> u32 {
        (self.pool(configuration).at(rate).ceil() as u32).max(1)
    }

    /// In each worker, whatever its bounds, were the load even.
    pub fn executors_for(&self, rate: f64, operator: usize, current: &Configuration) -> u32 {
        let width = Width { workers: current.workers, executors: 1 };
        (self.busiest_executor(&self.stages[operator], width, current.queue_bytes).at(rate).ceil() as u32)
            .max(1)
    }

    fn are_threads_paid(&self) -> bool {
        self.structure.topology.cost.basis == CostBasis::Reserved
    }

    /// A worker's blocks a second whose cost is unknown, if it is the queues that keep them small.
    fn capped_blocks(&self, current: &Configuration) -> f64 {
        let unknown =
            self.stages.iter().filter(|it| !it.operator.waits && it.profile.cost.per_block() == 0.0);
        let blocks = unknown.map(|Stage { operator, profile, .. }| match operator.routing {
            Routing::Shared => profile.block_rate,
            _ => profile.block_rate * f64::from(executors_of(current, operator)),
        });
        if self.structure.capping_queue_bytes == Some(current.queue_bytes) { blocks.sum() } else { 0.0 }
    }

    /// Queues shrink when memory runs short, and grow when they cut blocks so small that it costs CPU.
    pub fn best_queue_bytes(&self, current: &Configuration) -> u64 {
        let limit = self.structure.allowance.memory_bytes as f64 * f64::from(current.workers);
        let with = |queue_bytes: u64| Configuration { queue_bytes, ..current.clone() };
        let memory = |queue_bytes: u64| self.structure.memory_bytes(&with(queue_bytes));
        let mut bytes = current.queue_bytes;
        while bytes / 2 >= Configuration::MIN_QUEUE_BYTES
            && memory(bytes) > 0.9 * limit
            && memory(bytes) - memory(bytes / 2) > 0.01 * limit
        {
            bytes /= 2;
        }
        if bytes == current.queue_bytes && bytes <= LARGEST_QUEUE_BYTES / 2 {
            let larger = with(2 * bytes);
            let [before, after] = [current, &larger].map(|it| self.pool(it).at(self.load.rate));
            let fits = |bytes| self.has_memory_for(&with(bytes));
            // Blocks that are all of one size hide what a block costs, so a busy pool does not wait for proof.
            let usual = Configuration::DEFAULT_QUEUE_BYTES;
            let is_cramped = bytes < usual && self.structure.capping_queue_bytes == Some(bytes);
            if is_cramped && before > BUSIEST_WITH_SMALL_QUEUES && fits(usual) {
                return usual;
            }
            let saving = (before - after).max(USUAL_SECONDS_PER_BLOCK * self.capped_blocks(current) / 2.0);
            let share = if self.are_threads_paid() { WORTHWHILE_PAID_SAVING } else { WORTHWHILE_SAVING };
            if saving > (share * before).max(WORTHWHILE_SAVING) && fits(2 * bytes) {
                return 2 * bytes;
            }
        }
        bytes
    }

    /// The largest queues whose price is lost beside that of the threads. Larger blocks can only save CPU, and a rise
    /// leaves no time to find out how much.
    pub fn affordable_queue_bytes(&self, grown: &Configuration) -> u64 {
        let topology = &self.structure.topology;
        let with = |queue_bytes: u64| Configuration { queue_bytes, ..grown.clone() };
        let is_affordable = |bytes: &u64| {
            let more = (topology.queue_budget(&with(*bytes)) - topology.queue_budget(grown)) as f64;
            let threads = topology.cost_of(f64::from(grown.all_threads()), 0.0);
            topology.cost_of(0.0, more) <= WORTHWHILE_PAID_SAVING * threads
                && self.has_memory_for(&with(*bytes))
        };
        let larger = std::iter::successors(Some(2 * grown.queue_bytes), |bytes| Some(2 * bytes));
        let larger = larger.take_while(|bytes| self.are_threads_paid() && *bytes <= LARGEST_QUEUE_BYTES);
        larger.take_while(is_affordable).last().unwrap_or(grown.queue_bytes)
    }

    fn has_memory_for(&self, larger: &Configuration) -> bool {
        let limit = self.structure.allowance.memory_bytes as f64 * f64::from(larger.workers);
        self.structure.memory_bytes(larger) + self.structure.unused_queue_bytes(larger)
            < FULLEST_WITH_QUEUES * limit
    }

    /// Reserved queues are paid for even when empty, and the idle time of the last thread is paid for already.
    pub fn cheapest_queue_bytes(&self, current: &Configuration) -> u64 {
        if !self.are_threads_paid() || current.all_threads() > 1 || self.load.bulk {
            return current.queue_bytes;
        }
        let busy = |queue_bytes: u64| {
            let more_blocks = (current.queue_bytes / queue_bytes - 1) as f64 * self.capped_blocks(current);
            self.pool(&Configuration { queue_bytes, ..current.clone() }).at(self.load.rate)
                + USUAL_SECONDS_PER_BLOCK * more_blocks
        };
        let most = (busy(current.queue_bytes) + WORTHWHILE_SAVING).min(BUSIEST_WITH_SMALL_QUEUES);
        std::iter::successors(Some(current.queue_bytes / 2), |bytes| Some(bytes / 2))
            .take_while(|bytes| *bytes >= Configuration::MIN_QUEUE_BYTES && busy(*bytes) < most)
            .last()
            .unwrap_or(current.queue_bytes)
    }
}
