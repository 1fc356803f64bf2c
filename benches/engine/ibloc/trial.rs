//! One run of the paper's log counting, under one law and one load.

use std::fmt;
use std::time::Duration;

use orientstream_runtime::machine;
use orientstream_spec::{Job, Sample, Tunable};

use crate::support::http::{Response, Service};
use crate::support::{Scratch, in_process};

/// In seconds: half of the paper's. It is also the target for a job's latency.
pub const PERIOD: f64 = 0.5;
pub const SLO: f64 = 4.0 * PERIOD;
const PERIODS_TO_SETTLE: u64 = 3;
/// Runs that only wait barely disturb each other.
const WAITING_RUNS_AT_ONCE: usize = 4;

/// What a task's time goes into. Counting alone is so quick that the generator would be the limit.
pub enum Platform {
    /// Each message's edit distance from a pattern, on as many slots as the machine has cores.
    Cores,
    /// A lookup for each message, on this many slots.
    Waiting(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Query {
    All,
    Errors,
    /// Errors, with the other messages as an optional query.
    Both,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Law {
    Default,
    Paper,
    /// As a share of the period.
    Fixed(f64),
}

pub struct Load {
    pub rates: Vec<f64>,
    /// For each rate.
    pub periods: u64,
}

pub struct Trial {
    pub law: Law,
    pub samples: Vec<Sample>,
    /// For each period, whether it counts and its job, unless that never ended.
    pub periods: Vec<(bool, Option<Job>)>,
}

impl fmt::Display for Query {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::All => "all messages",
            Self::Errors => "errors",
            Self::Both => "errors and optionally the rest",
        })
    }
}

impl fmt::Display for Law {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => out.write_str("default"),
            Self::Paper => out.write_str("paper's law"),
            Self::Fixed(share) => write!(out, "fixed {:.3} of the period", share),
        }
    }
}

impl Query {
    /// A message's cost, in the ratio of the paper's capacities for the two: 700 to 325.
    fn weight(self) -> u32 {
        if self == Self::All { 28 } else { 13 }
    }
}

impl Platform {
    pub fn slots(&self) -> u32 {
        match self {
            Self::Cores => machine().cores,
            Self::Waiting(slots) => *slots,
        }
    }

    pub fn name(&self) -> &'static str {
        if matches!(self, Self::Cores) { "cores" } else { "slots" }
    }

    fn work(&self, query: Query, service: &Service) -> String {
        let work = match self {
            Self::Cores => {
                let pattern = "abc".repeat(query.weight() as usize);
                format!("type: filter, where: \"levenshtein(message, '{pattern}') >= 0\"")
            }
            Self::Waiting(_) => {
                format!("type: http_lookup, url: '{}/{{code}}', fields: {{team: string}}", service.url())
            }
        };
        format!("{{{work}, from: logs, parallelism: {}}}", self.slots())
    }

    /// The samples of `seconds` seconds. `spout` adds to the generator's keys.
    fn run(&self, query: Query, law: Law, spout: &str, seconds: f64) -> Vec<Sample> {
        let service = Service::start(Duration::from_micros(360) * query.weight(), |_| {
            Response::json(r#"{"team":"a"}"#)
        });
        let interval = match law {
            Law::Default => "auto".to_owned(),
            Law::Paper => "paper".to_owned(),
            Law::Fixed(share) => format!("{:.3}ms", share * PERIOD * 1e3),
        };
        let (cores, slots, work) = (machine().cores, self.slots(), self.work(query, &service));
        let only = if query == Query::All { "" } else { "WHERE severity = 'error'" };
        let [rest, optional] = match query {
            Query::Both => [
                format!(
                    "\n  more: {work}\n  \
                     rest: {{type: sql, query: \"SELECT severity, code, count(*) AS n FROM more WHERE severity <> 'error' GROUP BY severity, code\"}}"
                ),
                "\n  extra: {type: count, from: rest, optional: skip}".to_owned(),
            ],
            _ => Default::default(),
        };
        let scratch = Scratch::new();
        let manifest = scratch.manifest(&format!(
            "slo: {{latency: {SLO}s}}\n\
             blocks: {{period: {PERIOD}s, interval: {interval}, slots: {slots}}}\n\
             tuning: {{mode: off}}\n\
             spouts: {{logs: {{type: generator, dataset: logs, parallelism: {cores}{spout}}}}}\n\
             bolts:\n  work: {work}\n  \
               counts: {{type: sql, parallelism: {cores}, query: \"SELECT severity, code, count(*) AS n FROM work {only} GROUP BY severity, code\"}}{rest}\n\
             sinks:\n  out: {{type: count, from: counts}}{optional}"
        ));
        let topology = in_process::start(manifest, &[]);
        let mut handle = topology.handle();
        // A law that has fallen behind is cut off, and its unfinished jobs count as late.
        let samples = std::iter::from_fn(|| handle.sample()).take(seconds.ceil() as usize).collect();
        handle.abort();
        topology.wait();
        samples
    }

    /// Records a second with input that is all there, after a second to warm up.
    pub fn capacity(&self, query: Query) -> f64 {
        const WORK: usize = 2;
        let samples = &self.run(query, Law::Default, "", 5.0)[1..];
        let records: u64 = samples.iter().map(|sample| sample.operators[WORK].total().records_in).sum();
        records as f64 / samples.iter().map(|sample| sample.period_seconds).sum::<f64>()
    }

    pub fn run_all(&self, query: Query, load: &Load, laws: &[Law]) -> Vec<Trial> {
        let at_once = if matches!(self, Self::Cores) { 1 } else { WAITING_RUNS_AT_ONCE };
        let together = |laws: &[Law]| {
            std::thread::scope(|scope| {
                let runs: Vec<_> =
                    laws.iter().map(|law| scope.spawn(move || self.trial(query, load, *law))).collect();
                runs.into_iter().map(|run| run.join().unwrap()).collect::<Vec<_>>()
            })
        };
        laws.chunks(at_once).flat_map(together).collect()
    }

    fn trial(&self, query: Query, load: &Load, law: Law) -> Trial {
        let step = |rate: &f64| format!("{{for: {}s, at: {rate:.1}/s}}", load.periods as f64 * PERIOD);
        let rate = format!(", rate: [{}]", load.rates.iter().map(step).collect::<Vec<_>>().join(", "));
        let samples = self.run(query, law, &rate, load.seconds() + SLO);
        let jobs: Vec<Job> =
            samples.iter().flat_map(|sample| &sample.jobs).flat_map(|jobs| jobs.ended.clone()).collect();
        let period = |number: u64| {
            let job = jobs.iter().find(|job| (job.at_seconds / PERIOD).round() as u64 == number + 1);
            (number % load.periods >= PERIODS_TO_SETTLE, job.copied())
        };
        Trial { law, periods: (0..load.periods * load.rates.len() as u64).map(period).collect(), samples }
    }
}

impl Load {
    pub fn seconds(&self) -> f64 {
        PERIOD * (self.periods as usize * self.rates.len()) as f64
    }
}

impl Trial {
    pub fn percent_on_target(&self) -> f64 {
        let counted: Vec<_> = self.periods.iter().filter(|(counts, _)| *counts).collect();
        let on_target =
            counted.iter().filter(|(_, job)| job.is_some_and(|job| job.latency_ms <= PERIOD * 1e3));
        100.0 * on_target.count() as f64 / counted.len() as f64
    }

    pub fn optional_records(&self) -> f64 {
        self.samples.iter().flat_map(|sample| &sample.optional).map(|query| query.records as f64).sum()
    }

    pub fn worst_p99_ms(&self) -> f64 {
        self.samples.iter().map(|sample| sample.latency.p99_ms).fold(0.0, f64::max)
    }

    /// Over the jobs that ended.
    pub fn mean_tasks(&self) -> f64 {
        let tasks: Vec<u32> = self.periods.iter().filter_map(|(_, job)| Some(job.as_ref()?.tasks)).collect();
        f64::from(tasks.iter().sum::<u32>()) / tasks.len() as f64
    }
}
