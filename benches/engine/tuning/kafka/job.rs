//! A shipped topology that reads topics in place of files, and the producer that feeds them.

use std::time::{Duration, Instant};

use orientstream_datasets::{Dataset, Parameters};
use orientstream_spec::CostBasis;
use rustix::process::Signal;
use serde_json::Value;

use crate::endless::WORKLOADS;
use crate::support::Scratch;
use crate::support::broker::{Topic, brokers};
use crate::support::http::Service;

const TICK: Duration = Duration::from_millis(10);
const SERVICE_TIME: Duration = Duration::from_millis(20);
const LOOKUP_PEAK: f64 = 400.0;
const FLAT_OUT_SECONDS: f64 = 8.0;
/// A producer that is behind looks at the clock after this many records.
const MOST_AT_ONCE: f64 = 20_000.0;

pub struct Job {
    pub name: &'static str,
    manifest: &'static str,
    /// Each spout's param, with its records and their share of the load.
    inputs: &'static [(&'static str, Dataset, f64)],
    /// `None` where it depends on the machine.
    pub peak: Option<f64>,
    /// The paper's, in percent: CPU, then memory.
    pub published_savings: Option<[f64; 2]>,
}

pub const JOBS: [Job; 4] = [
    Job::of_paper(0, &[("input", Dataset::Traffic, 1.0)], [8.0, 48.0]),
    Job::of_paper(1, &[("input", Dataset::Sentences, 1.0)], [12.0, 38.0]),
    Job::of_paper(
        2,
        &[
            ("customer", Dataset::Customer, 0.02),
            ("orders", Dataset::Orders, 0.2),
            ("lineitem", Dataset::Lineitem, 0.78),
        ],
        [15.0, 45.0],
    ),
    Job {
        name: "lookup",
        manifest: include_str!("../../../../tests/examples/lookup.yaml"),
        inputs: &[("input", Dataset::Ids, 1.0)],
        peak: Some(LOOKUP_PEAK),
        published_savings: None,
    },
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    Tuned(CostBasis),
    Fixed {
        threads: u32,
        executors: u32,
    },
    /// With every thread, 1 ms blocks and librdkafka's default prefetch.
    ByHand {
        executors: u32,
    },
}

impl Job {
    const fn of_paper(at: usize, inputs: &'static [(&'static str, Dataset, f64)], savings: [f64; 2]) -> Self {
        Self {
            name: WORKLOADS[at].name,
            manifest: WORKLOADS[at].shipped,
            inputs,
            peak: None,
            published_savings: Some(savings),
        }
    }

    /// Threads and executors, cheapest first.
    pub fn sizes(&self) -> Vec<(u32, u32)> {
        match self.peak {
            Some(peak) => {
                ((peak * SERVICE_TIME.as_secs_f64()) as u32..32).map(|executors| (1, executors)).collect()
            }
            None => (1..=cores())
                .flat_map(|threads| (1..=threads).map(move |executors| (threads, executors)))
                .collect(),
        }
    }

    /// The records a second that it reads from a producer that never pauses.
    pub fn flat_out(&self) -> f64 {
        let report =
            self.run(Sizing::Fixed { threads: cores(), executors: cores() }, &[(FLAT_OUT_SECONDS, 1e9)]);
        report["records_in"].as_f64().unwrap() / report["wall_seconds"].as_f64().unwrap()
    }

    /// `steps` are seconds and the rate during them. Returns the report.
    pub fn run(&self, sizing: Sizing, steps: &[(f64, f64)]) -> Value {
        let (scratch, service) = (Scratch::new(), Service::owners(SERVICE_TIME));
        let topics = Vec::from_iter(self.inputs.iter().map(|_| Topic::fresh("swing", 1)));
        scratch.write(
            "job.yaml",
            self.written(sizing, &topics).replace("http://127.0.0.1:8081", &service.url()),
        );
        scratch.run(&["generate", "roads", "--out=roads.geojson"]).succeeds();
        let sources = self.inputs.iter().zip(&topics).map(|((_, dataset, share), topic)| {
            let scale = dataset.has_scale().then_some(10.0);
            (dataset.generator_with(Parameters { scale, ..Parameters::default() }), share, topic, 0.0)
        });
        let (mut sources, mut record) = (Vec::from_iter(sources), Vec::new());
        let running = scratch.spawn(&["run", "job.yaml", "--set=output=/dev/null", "--report=report.json"]);
        let (mut sent, mut due_before) = (0.0, 0.0);
        for (seconds, rate) in steps {
            let began = Instant::now();
            while began.elapsed().as_secs_f64() < *seconds {
                let due = due_before + rate * began.elapsed().as_secs_f64();
                sent = due.min(sent + MOST_AT_ONCE);
                for (generator, share, topic, own) in &mut sources {
                    while *own < *share * sent && generator.write_next(&mut record) {
                        topic.send(0, Some(&record));
                        record.clear();
                        *own += 1.0;
                    }
                }
                std::thread::sleep(if sent < due { Duration::ZERO } else { TICK });
            }
            due_before += rate * seconds;
        }
        running.signal(Signal::TERM);
        eprint!("{}", running.wait().succeeds().stderr);
        scratch.json("report.json")
    }

    fn written(&self, sizing: Sizing, topics: &[Topic]) -> String {
        let is_unwanted =
            |line: &&str| ["rate:", "- {for:", "parallelism:"].iter().any(|it| line.trim().starts_with(it));
        let mut text = String::from_iter(
            self.manifest.lines().filter(|it| !is_unwanted(it)).map(|it| format!("{it}\n")),
        );
        let prefetch = if matches!(sizing, Sizing::ByHand { .. }) { "\n    prefetch: 64MiB" } else { "" };
        for ((param, ..), topic) in self.inputs.iter().zip(topics) {
            let kafka =
                format!("type: kafka\n    brokers: {}\n    topic: {}{prefetch}", brokers(), topic.name);
            text = text.replace(&format!("type: file\n    path: ${{{param}}}"), &kafka);
        }
        let (settings, executors) = match sizing {
            Sizing::Tuned(CostBasis::Used) => return text,
            Sizing::Tuned(CostBasis::Reserved) => return text + "tuning: {cost: {basis: reserved}}",
            Sizing::Fixed { threads, executors } => {
                (format!("tuning: {{mode: 'off', limits: {{threads: {threads}}}}}"), executors)
            }
            Sizing::ByHand { executors } => {
                ("tuning: {mode: 'off'}\nblocks: {interval: 1ms}".into(), executors)
            }
        };
        let computing = ["kafka", "map_match", "filter", "window", "split", "aggregate", "join"];
        for kind in if self.peak.is_some() { &["http_lookup"][..] } else { &computing } {
            text = text.replace(
                &format!("type: {kind}\n"),
                &format!("type: {kind}\n    parallelism: {executors}\n"),
            );
        }
        text + &settings
    }
}

fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}
