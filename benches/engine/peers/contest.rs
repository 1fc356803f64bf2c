//! Runs one job in OrientStream or in a peer. What a run on almost no input costs is taken off, so that neither
//! starting nor planning counts.

use std::path::Path;

use super::inputs::{Input, Results};
use super::jobs::{Answer, Job};
use crate::support::Scratch;
use crate::support::broker::brokers;
use crate::usage::{self, Usage};

pub struct Peer {
    /// Also its main class.
    pub name: &'static str,
    pub folder: &'static str,
    pub reads_files: bool,
}

pub const PEERS: [Peer; 4] = [
    Peer { name: "FlinkSql", folder: "flink", reads_files: true },
    Peer { name: "FlinkDataStream", folder: "flink", reads_files: true },
    Peer { name: "Streams", folder: "streams", reads_files: false },
    Peer { name: "Storm", folder: "storm", reads_files: true },
];

pub const ROOMY_HEAP_MIB: u32 = 4096;

impl Peer {
    /// Up to its main class.
    pub fn java_arguments(&self, class_path: &str, heap_mib: u32) -> Vec<String> {
        // With one thread at work, this collector takes the least CPU.
        let fixed = ["-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError"];
        let rest = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", class_path, self.name];
        [format!("-Xmx{heap_mib}m")]
            .into_iter()
            .chain(fixed.into_iter().chain(rest).map(str::to_owned))
            .collect()
    }
}

pub struct Contest<'a> {
    pub job: &'a Job,
    pub full: Input,
    tiny: Input,
    scratch: Scratch,
}

#[derive(Clone, Copy)]
pub struct Outcome {
    pub usage: Usage,
    pub answer: Answer,
}

impl<'a> Contest<'a> {
    pub fn prepare(job: &'a Job, share: f64, is_on_kafka: bool) -> Self {
        let scratch = Scratch::new();
        let [full, tiny] = [share, 1e-4].map(|share| Input::generate(&scratch, job, share, is_on_kafka));
        let manifest = if is_on_kafka { job.on_kafka("stop_at_end: true") } else { job.on_files() };
        // The peers have a parallelism of one too.
        scratch.write("job.yaml", format!("{manifest}\ntuning: {{limits: {{threads: 1}}}}"));
        Self { job, full, tiny, scratch }
    }

    pub fn records(&self) -> f64 {
        (self.full.records - self.tiny.records) as f64
    }

    pub fn ours(&self) -> Outcome {
        let [(tiny, _), (full, results)] = [&self.tiny, &self.full].map(|input| {
            let results = Results::like(input);
            let params = self.job.params(&input.prefix, &results.name());
            let words = ["run", "job.yaml"].into_iter().chain(params.iter().map(String::as_str));
            (usage::of_engine(&self.scratch, &Vec::from_iter(words)), results)
        });
        Outcome { usage: full.less(tiny), answer: results.answer(self.job) }
    }

    /// A program of this binary's that takes the input's name.
    pub fn limit(&self, command: &str) -> Usage {
        let [tiny, full] = [&self.tiny, &self.full].map(|input| {
            let name = format!("{}{}", input.prefix, self.job.inputs[0].1);
            usage::of(&std::env::current_exe().unwrap(), &self.scratch, &[command, &name, "plain.jsonl"])
        });
        full.less(tiny)
    }

    /// One JVM runs it on all the input and on almost none to get warm, and then on both again.
    pub fn peer(
        &self,
        peer: &Peer,
        class_path: &str,
        heap_mib: u32,
        most_seconds: f64,
    ) -> Result<Outcome, String> {
        let runs =
            [&self.full, &self.tiny, &self.tiny, &self.full].map(|input| (input, Results::like(input)));
        let brokers = if self.full.is_on_kafka() { brokers() } else { String::new() };
        let (patience, java) = (format!("{most_seconds:.0}"), peer.java_arguments(class_path, heap_mib));
        let mut words = vec!["--signal=KILL", &patience, "java"];
        words.extend(java.iter().map(String::as_str).chain([self.job.name, &brokers, "bounded"]));
        let places =
            Vec::from_iter(runs.iter().flat_map(|(input, results)| [input.prefix.clone(), results.name()]));
        words.extend(places.iter().map(String::as_str));
        let Usage { peak_mib, .. } = usage::try_of(Path::new("timeout"), &self.scratch, &words)?;
        let costs = self.scratch.rows("costs.jsonl");
        let [tiny, full] = [2, 3].map(|run| {
            let (cpu_seconds, wall_seconds) = serde_json::from_value(costs[run].clone()).unwrap();
            Usage { cpu_seconds, wall_seconds, peak_mib }
        });
        Ok(Outcome { usage: full.less(tiny), answer: runs[3].1.answer(self.job) })
    }
}
