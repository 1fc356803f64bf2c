//! One period's measurements. Counts and times cover that period alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Configuration, OptionalSample};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The end of the period, counted from the topology's start.
    pub at_seconds: f64,
    pub period_seconds: f64,
    /// The configuration in force at the end of the period.
    pub configuration: Configuration,
    /// A redeploy came into force during the period, so its figures mix two configurations.
    pub redeployed: bool,
    /// Of the records that reached a sink. `p99_ms` and `max_ms` are at least the age of the oldest
    /// record still on its way, so they rise in a stall.
    pub latency: Latency,
    /// CPU seconds a second, for the whole process.
    pub cores: f64,
    /// The process's resident memory.
    pub memory_bytes: u64,
    /// Bytes a second in and out of the machine.
    pub network_rate: f64,
    #[serde(default)]
    pub checkpoints: CheckpointSample,
    /// With `blocks.period`.
    #[serde(default)]
    pub jobs: Option<JobsSample>,
    /// In order of priority. Apart from the process's CPU and memory, all other figures are the primary query's.
    #[serde(default)]
    pub optional: Vec<OptionalSample>,
    /// The primary query has ended, and optional ones go on.
    #[serde(default)]
    pub only_optional: bool,
    /// For a topology that workers share. The process's figures are then sums over them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<WorkerSample>,
    /// Why the workers are not as they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker_trouble: Option<String>,
    pub sources: Vec<SourceSample>,
    /// In the order of the description's operators.
    pub operators: Vec<OperatorSample>,
}

impl Sample {
    /// As it would be without the optional queries.
    pub fn of_primary(mut self) -> Self {
        for query in std::mem::take(&mut self.optional) {
            self.cores -= query.cores.min(self.cores);
            self.memory_bytes = self.memory_bytes.saturating_sub(query.state_bytes);
        }
        self
    }

    /// Records a second that the sources received.
    pub fn rate(&self) -> f64 {
        self.sources.iter().map(|source| source.rate).sum()
    }

    /// Each operator's sum over its executors.
    pub fn totals(&self) -> Vec<ExecutorSample> {
        self.operators.iter().map(OperatorSample::total).collect()
    }

    pub fn backlog(&self) -> u64 {
        self.sources.iter().map(|source| source.backlog).sum()
    }

    pub fn block_interval_ms(&self) -> f64 {
        self.sources.iter().map(|source| source.block_interval_ms).fold(0.0, f64::max)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerSample {
    pub name: String,
    /// Those that it is running.
    pub partitions: Vec<u32>,
    /// Records a second that its share of the sources received.
    pub rate: f64,
    pub cores: f64,
    pub memory_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobsSample {
    /// The blocks that can be worked on at once.
    pub slots: u32,
    /// Of the latest job.
    pub slots_taken: u32,
    pub block_interval_ms: f64,
    /// The latest job needed more slots than there are to end in time.
    pub pinned: bool,
    pub ended: Vec<Job>,
}

/// The blocks of one period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// When it was formed, counted from the topology's start.
    pub at_seconds: f64,
    pub records: u64,
    pub tasks: u32,
    pub block_interval_ms: f64,
    /// From when it was formed until all its output had reached the sinks.
    pub latency_ms: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckpointSample {
    pub completed: u64,
    /// Attempts that the store failed.
    pub failures: u64,
    /// From a barrier until its output was visible.
    pub longest_seconds: f64,
    /// Compaction left out.
    pub written_bytes: u64,
    /// The size of the last checkpoint, with the earlier files that it needs.
    pub stored_bytes: u64,
}

impl CheckpointSample {
    /// Adds a later period.
    pub fn add(&mut self, later: &CheckpointSample) {
        self.completed += later.completed;
        self.failures += later.failures;
        self.longest_seconds = self.longest_seconds.max(later.longest_seconds);
        self.written_bytes += later.written_bytes;
        self.stored_bytes = later.stored_bytes;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceSample {
    /// The index of the reader among the operators.
    pub operator: usize,
    /// Records a second that the source received, read or not. Where input has no pace of its own (an
    /// unpaced file) this is the rate of reading.
    pub rate: f64,
    /// Records received and not yet read. Up to a block interval's worth is normal.
    pub backlog: u64,
    /// It is working through input that was there at the start, so the aim is throughput.
    pub bulk: bool,
    pub block_interval_ms: f64,
    /// By the paper's classifier, the block interval is near its upper bound.
    #[serde(default)]
    pub low_load: bool,
    pub brokers: u32,
    pub partitions: u32,
    /// `None` where the source does not tell its partitions apart.
    #[serde(default)]
    pub busiest_partition: Option<PartitionShare>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionShare {
    pub number: u32,
    /// Of the records that the source has lately received.
    pub share: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OperatorSample {
    /// Records that were queued on each input.
    pub arrived: Vec<u64>,
    /// Records waiting in its queues at the end of the period.
    pub queued_records: u64,
    pub queued_bytes: u64,
    pub dead_letters: u64,
    #[serde(default)]
    pub late_records: u64,
    /// Attempts that an outside service failed.
    pub retries: u64,
    /// One entry for each executor now running, in any worker. A removed executor's figures go to those that remain.
    pub executors: Vec<ExecutorSample>,
}

impl OperatorSample {
    /// The sum over the executors.
    pub fn total(&self) -> ExecutorSample {
        let mut total = ExecutorSample::default();
        self.executors.iter().for_each(|executor| total.add(executor));
        total
    }
}

/// Work is counted when a block is finished, so busy time and records always belong together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExecutorSample {
    /// Wall time spent on blocks, waits for an outside service included.
    pub busy_seconds: f64,
    /// Time with work at hand and a full queue downstream.
    pub blocked_seconds: f64,
    pub idle_seconds: f64,
    pub cpu_seconds: f64,
    pub blocks: u64,
    pub records_in: u64,
    pub records_out: u64,
    /// At the end of the period.
    pub state_bytes: u64,
}

impl ExecutorSample {
    pub fn add(&mut self, other: &ExecutorSample) {
        self.busy_seconds += other.busy_seconds;
        self.blocked_seconds += other.blocked_seconds;
        self.idle_seconds += other.idle_seconds;
        self.cpu_seconds += other.cpu_seconds;
        self.blocks += other.blocks;
        self.records_in += other.records_in;
        self.records_out += other.records_out;
        self.state_bytes += other.state_bytes;
    }
}
