//! The JSON report of a run.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use orientstream_runtime::{Failure, OptionalOutcome, Outcome};
use orientstream_spec::manifest::Secrets;
use orientstream_spec::units::{show_bytes, show_seconds};
use orientstream_spec::{CheckpointSample, Description, Job, OptionalSample, Redeploy, Sample};
use serde::{Deserialize, Serialize};

/// A timeline that reaches this length keeps every other entry.
const LONGEST_TIMELINE: usize = 3600;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub failure: Option<String>,
    /// It comes from `simulate`.
    pub simulated: bool,
    pub records_in: u64,
    pub records_out: u64,
    pub dead_letters: u64,
    pub late_records: u64,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
    pub latency_ms: LatencyMs,
    /// The time in which p99 was over the SLO.
    pub seconds_outside_slo: f64,
    pub mean: Means,
    pub cost: Cost,
    pub checkpoints: CheckpointSample,
    pub optional: Vec<OptionalOutcome>,
    pub restarts: Vec<Restart>,
    pub redeploys: Vec<Redeploy>,
    pub timeline: Vec<Moment>,
    /// With `blocks.period`, the latest.
    pub jobs: VecDeque<Job>,
}

#[derive(Serialize, Deserialize)]
pub struct Restart {
    at_seconds: f64,
    failure: String,
}

/// After restarts, the worst of each figure.
#[derive(Default, Serialize, Deserialize)]
pub struct LatencyMs {
    pub p50: f64,
    pub p99: f64,
    pub max: f64,
}

/// Over the run's time.
#[derive(Default, Serialize, Deserialize)]
pub struct Means {
    pub cores: f64,
    pub memory_bytes: f64,
    /// What is resident, and what would fill the queues.
    pub reserved_bytes: f64,
    pub threads: f64,
    pub executors: f64,
}

/// Weighted shares of the limits.
#[derive(Default, Serialize, Deserialize)]
pub struct Cost {
    /// From the mean CPU and memory.
    pub used: f64,
    /// From the mean threads and reserved memory.
    pub reserved: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Moment {
    at_seconds: f64,
    rate: f64,
    latency_p99_ms: f64,
    cores: f64,
    memory_bytes: u64,
    block_interval_ms: f64,
    optional_tasks: u64,
    /// `None` where no optional query was offered a record.
    optional_coverage: Option<f64>,
    workers: u32,
    threads: u32,
    parallelism: BTreeMap<String, u32>,
}

pub struct Recorder {
    topology: Description,
    /// Its means are still sums over time.
    report: Report,
    samples: usize,
    stride: usize,
    first_start: Option<Instant>,
    /// When the topology last started, counted from the first time.
    offset_seconds: f64,
    /// The time that samples cover, which leaves out the waits before restarts.
    sampled_seconds: f64,
}

impl Recorder {
    pub fn new(topology: Description) -> Self {
        Self {
            topology,
            report: Report::default(),
            samples: 0,
            stride: 1,
            first_start: None,
            offset_seconds: 0.0,
            sampled_seconds: 0.0,
        }
    }

    /// The topology has started, or started again.
    pub fn begin(&mut self) {
        self.offset_seconds = self.seconds();
        self.first_start.get_or_insert_with(Instant::now);
    }

    fn seconds(&self) -> f64 {
        self.first_start.map_or(0.0, |start| start.elapsed().as_secs_f64())
    }

    pub fn add_restart(&mut self, failure: &Failure) {
        self.offset_seconds = self.seconds();
        self.report.restarts.push(Restart { at_seconds: self.offset_seconds, failure: failure.to_string() });
    }

    pub fn add(&mut self, sample: &Sample) {
        let (report, seconds, configuration) =
            (&mut self.report, sample.period_seconds, &sample.configuration);
        report.mean.cores += seconds * sample.cores;
        report.mean.memory_bytes += seconds * sample.memory_bytes as f64;
        report.mean.threads += seconds * f64::from(configuration.all_threads());
        report.mean.reserved_bytes += seconds * self.topology.reserved_bytes(sample) as f64;
        report.mean.executors += seconds * f64::from(configuration.workers * configuration.executors());
        if sample.latency.p99_ms > self.topology.slo.latency_seconds * 1e3 {
            report.seconds_outside_slo += seconds;
        }
        if self.samples.is_multiple_of(self.stride) {
            report.timeline.push(Moment {
                at_seconds: self.offset_seconds + sample.at_seconds,
                rate: sample.rate(),
                latency_p99_ms: sample.latency.p99_ms,
                cores: sample.cores,
                memory_bytes: sample.memory_bytes,
                block_interval_ms: sample.block_interval_ms(),
                optional_tasks: sample.optional.iter().map(|query| query.tasks).sum(),
                optional_coverage: OptionalSample::coverage(&sample.optional),
                workers: configuration.workers,
                threads: configuration.threads,
                parallelism: configuration.parallelism.clone(),
            });
        }
        let jobs = sample.jobs.iter().flat_map(|jobs| &jobs.ended);
        report.jobs.extend(jobs.map(|job| Job { at_seconds: self.offset_seconds + job.at_seconds, ..*job }));
        report.jobs.drain(..report.jobs.len().saturating_sub(LONGEST_TIMELINE));
        self.samples += 1;
        if report.timeline.len() > LONGEST_TIMELINE {
            report.timeline = std::mem::take(&mut report.timeline).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }

    /// Adds the totals of one start, and returns its failure.
    pub fn add_outcome(&mut self, outcome: Outcome) -> Option<Failure> {
        let (report, offset) = (&mut self.report, self.offset_seconds);
        self.sampled_seconds += outcome.wall_seconds;
        report.records_in += outcome.records_in;
        report.records_out += outcome.records_out;
        report.dead_letters += outcome.dead_letters;
        report.late_records += outcome.late_records;
        report.wall_seconds = offset + outcome.wall_seconds;
        report.cpu_seconds += outcome.cpu_seconds;
        report.peak_memory_bytes = report.peak_memory_bytes.max(outcome.peak_memory_bytes);
        let (LatencyMs { p50, p99, max }, latest) = (&report.latency_ms, outcome.latency);
        report.latency_ms = LatencyMs {
            p50: p50.max(latest.p50_ms),
            p99: p99.max(latest.p99_ms),
            max: max.max(latest.max_ms),
        };
        report.checkpoints.add(&outcome.checkpoints);
        if !outcome.optional.is_empty() {
            report.optional = outcome.optional;
        }
        let shifted = |redeploy: Redeploy| Redeploy { at_seconds: offset + redeploy.at_seconds, ..redeploy };
        report.redeploys.extend(outcome.redeploys.into_iter().map(shifted));
        outcome.failure
    }

    pub fn finish(mut self, failure: Option<Failure>, secrets: &Secrets) -> Report {
        let (sums, seconds) = (&self.report.mean, self.sampled_seconds.max(1e-6));
        let [cores, memory_bytes, reserved_bytes, threads, executors] =
            [sums.cores, sums.memory_bytes, sums.reserved_bytes, sums.threads, sums.executors]
                .map(|sum| sum / seconds);
        self.report.restarts.iter_mut().for_each(|restart| restart.failure = secrets.mask(&restart.failure));
        for failure in self.report.optional.iter_mut().filter_map(|query| query.failure.as_mut()) {
            *failure = secrets.mask(failure);
        }
        Report {
            failure: failure.map(|failure| secrets.mask(&failure.to_string())),
            mean: Means { cores, memory_bytes, reserved_bytes, threads, executors },
            cost: Cost {
                used: self.topology.cost_of(cores, memory_bytes),
                reserved: self.topology.cost_of(threads, reserved_bytes),
            },
            ..self.report
        }
    }
}

impl Report {
    pub fn summary(&self) -> String {
        let [wall, cpu, p99] =
            [self.wall_seconds, self.cpu_seconds, self.latency_ms.p99 / 1e3].map(show_seconds);
        let durability = match (self.checkpoints.completed, self.restarts.len()) {
            (0, _) => String::new(),
            (checkpoints, 0) => format!(", checkpoints {checkpoints}"),
            (checkpoints, restarts) => format!(", checkpoints {checkpoints}, restarts {restarts}"),
        };
        // Rounded down, so that 100% means all.
        let covers = |query: &OptionalOutcome| {
            format!("; optional `{}` covers {}%", query.sink, (1000.0 * query.coverage).floor() / 10.0)
        };
        let optional: String = self.optional.iter().map(covers).collect();
        format!(
            "{} in {wall}: records in {}, out {}, dead letters {}, late {}; p99 {p99}, CPU {cpu}, peak memory {}, redeploys {}{durability}{optional}",
            if self.failure.is_some() { "failed" } else { "done" },
            self.records_in,
            self.records_out,
            self.dead_letters,
            self.late_records,
            show_bytes(self.peak_memory_bytes),
            self.redeploys.len(),
        )
    }
}
