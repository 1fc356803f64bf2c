//! The JSON report of a run.

use std::collections::BTreeMap;

use orientstream_runtime::Outcome;
use orientstream_spec::manifest::Secrets;
use orientstream_spec::units::{show_bytes, show_seconds};
use orientstream_spec::{Description, Redeploy, Sample};
use serde::{Deserialize, Serialize};

/// A timeline that reaches this length keeps every other entry.
const LONGEST_TIMELINE: usize = 3600;

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub failure: Option<String>,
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
    pub redeploys: Vec<Redeploy>,
    pub timeline: Vec<Moment>,
}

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
    pub threads: f64,
    pub executors: f64,
}

/// Weighted shares of the limits.
#[derive(Default, Serialize, Deserialize)]
pub struct Cost {
    /// From the mean CPU and memory.
    pub used: f64,
    /// From the mean threads and the peak memory.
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
    threads: u32,
    parallelism: BTreeMap<String, u32>,
}

pub struct Recorder {
    topology: Description,
    /// Its means are still sums over time.
    report: Report,
    samples: usize,
    stride: usize,
}

impl Recorder {
    pub fn new(topology: Description) -> Self {
        Self { topology, report: Report::default(), samples: 0, stride: 1 }
    }

    pub fn add(&mut self, sample: &Sample) {
        let (report, seconds, configuration) =
            (&mut self.report, sample.period_seconds, &sample.configuration);
        report.mean.cores += seconds * sample.cores;
        report.mean.memory_bytes += seconds * sample.memory_bytes as f64;
        report.mean.threads += seconds * f64::from(configuration.threads);
        report.mean.executors += seconds * f64::from(configuration.executors());
        if sample.latency.p99_ms > self.topology.slo.latency_seconds * 1e3 {
            report.seconds_outside_slo += seconds;
        }
        if self.samples.is_multiple_of(self.stride) {
            report.timeline.push(Moment {
                at_seconds: sample.at_seconds,
                rate: sample.rate(),
                latency_p99_ms: sample.latency.p99_ms,
                cores: sample.cores,
                memory_bytes: sample.memory_bytes,
                block_interval_ms: sample.block_interval_ms(),
                threads: configuration.threads,
                parallelism: configuration.parallelism.clone(),
            });
        }
        self.samples += 1;
        if report.timeline.len() > LONGEST_TIMELINE {
            report.timeline = std::mem::take(&mut report.timeline).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }

    pub fn finish(self, outcome: Outcome, secrets: &Secrets) -> Report {
        let (sums, seconds) = (&self.report.mean, outcome.wall_seconds.max(1e-6));
        let [cores, memory_bytes, threads, executors] =
            [sums.cores, sums.memory_bytes, sums.threads, sums.executors].map(|sum| sum / seconds);
        Report {
            failure: outcome.failure.map(|failure| secrets.mask(&failure.to_string())),
            records_in: outcome.records_in,
            records_out: outcome.records_out,
            dead_letters: outcome.dead_letters,
            late_records: outcome.late_records,
            wall_seconds: outcome.wall_seconds,
            cpu_seconds: outcome.cpu_seconds,
            peak_memory_bytes: outcome.peak_memory_bytes,
            latency_ms: LatencyMs {
                p50: outcome.latency.p50_ms,
                p99: outcome.latency.p99_ms,
                max: outcome.latency.max_ms,
            },
            mean: Means { cores, memory_bytes, threads, executors },
            cost: Cost {
                used: self.topology.cost_of(cores, memory_bytes),
                reserved: self.topology.cost_of(threads, outcome.peak_memory_bytes as f64),
            },
            redeploys: outcome.redeploys,
            ..self.report
        }
    }
}

impl Report {
    pub fn summary(&self) -> String {
        let [wall, cpu, p99] =
            [self.wall_seconds, self.cpu_seconds, self.latency_ms.p99 / 1e3].map(show_seconds);
        format!(
            "{} in {wall}: records in {}, out {}, dead letters {}, late {}; p99 {p99}, CPU {cpu}, peak memory {}, redeploys {}",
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
