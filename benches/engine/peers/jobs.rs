//! The jobs, and when two answers to one are the same.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use orientstream_datasets::Dataset;
use serde_json::Value;

use super::inputs::CLOSING_YEAR;
use super::latency::Marked;
use crate::support::broker::brokers;
use crate::support::last_rows;

pub struct Job {
    pub name: &'static str,
    /// From the repository's root.
    manifest: &'static str,
    /// Each of its params that names an input, with the data set.
    pub inputs: &'static [(&'static str, &'static str)],
    pub size: Size,
    pub marked: Option<Marked>,
    /// Of an updating result.
    key: &'static [&'static str],
    values: &'static [&'static str],
}

#[derive(Clone, Copy)]
pub enum Size {
    Records(f64),
    ScaleFactor(f64),
}

const BIDS: Job = Job {
    name: "nexmark-q0",
    manifest: "topologies/nexmark/q0.yaml",
    inputs: &[("bid", "bid")],
    size: Size::ScaleFactor(2.0),
    marked: None,
    key: &[],
    values: &["auction", "bidder", "price", "date_time", "extra"],
};

pub const JOBS: [Job; 7] = [
    Job {
        name: "word-count",
        manifest: "topologies/word-count.yaml",
        inputs: &[("input", "sentences")],
        size: Size::Records(3e6),
        marked: Some(Marked { dataset: Dataset::Sentences, record: "@" }),
        key: &["word"],
        values: &["count"],
    },
    Job {
        name: "log-counts",
        manifest: "benches/engine/manifests/log-counts.yaml",
        inputs: &[("input", "logs")],
        size: Size::Records(5e6),
        marked: Some(Marked { dataset: Dataset::Logs, record: r#"{"severity":"error","code":@}"# }),
        key: &["severity", "code"],
        values: &["count"],
    },
    Job {
        name: "tpch-q3",
        manifest: "topologies/tpch-q3.yaml",
        inputs: &[("customer", "customer"), ("orders", "orders"), ("lineitem", "lineitem")],
        size: Size::ScaleFactor(0.3),
        marked: None,
        key: &["l_orderkey"],
        values: &["revenue", "o_orderdate", "o_shippriority"],
    },
    Job {
        marked: Some(Marked {
            dataset: Dataset::Bid,
            record: r#"{"auction":1,"bidder":1,"price":@,"date_time":"2024-01-01T00:00:00.000Z","extra":""}"#,
        }),
        ..BIDS
    },
    Job {
        name: "nexmark-q5",
        manifest: "topologies/nexmark/q5.yaml",
        values: &["window_start", "window_end", "auction", "num"],
        ..BIDS
    },
    Job { name: "nexmark-q7", manifest: "topologies/nexmark/q7.yaml", ..BIDS },
    Job {
        name: "nexmark-q8",
        manifest: "topologies/nexmark/q8.yaml",
        inputs: &[("person", "person"), ("auction", "auction")],
        size: Size::ScaleFactor(10.0),
        marked: None,
        key: &[],
        values: &["id", "name", "window_start"],
    },
];

/// The count of a result's rows, and a digest of them that their order does not change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Answer {
    pub rows: u64,
    digest: u64,
}

impl Job {
    pub fn on_files(&self) -> String {
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(self.manifest)).unwrap()
    }

    /// Its manifest with topics for files. Each spout gets the line `setting`.
    pub fn on_kafka(&self, setting: &str) -> String {
        let kafka = format!("type: kafka\n    brokers: {}", brokers());
        self.on_files()
            .replace("type: file\n    path:", &format!("{kafka}\n    {setting}\n    topic:"))
            .replace("type: file", &kafka)
            .replace("path:", "topic:")
    }

    pub fn params(&self, input_prefix: &str, output: &str) -> Vec<String> {
        let inputs = self.inputs.iter().map(|(param, name)| format!("--set={param}={input_prefix}{name}"));
        inputs.chain([format!("--set=output={output}")]).collect()
    }

    pub fn answer(&self, rows: impl Iterator<Item = Value>) -> Answer {
        let add = |answer: Answer, row: Value| {
            let cells = Vec::from_iter(self.key.iter().chain(self.values).map(|field| spelled(&row[field])));
            if cells.iter().any(|cell| cell.starts_with(CLOSING_YEAR)) {
                return answer;
            }
            let mut digest = DefaultHasher::new();
            cells.hash(&mut digest);
            Answer { rows: answer.rows + 1, digest: answer.digest.wrapping_add(digest.finish()) }
        };
        match self.key {
            [] => rows.fold(Answer::default(), add),
            key => last_rows(&Vec::from_iter(rows), key).into_values().fold(Answer::default(), add),
        }
    }
}

/// The peers differ in trailing zeros, and in whether a time has its zone.
fn spelled(value: &Value) -> String {
    match value {
        Value::String(time) if time.as_bytes().get(13) == Some(&b':') => {
            let (whole, fraction) = time.trim_end_matches('Z').split_at(19);
            format!("{whole}{}", fraction.trim_end_matches('0').trim_end_matches('.'))
        }
        Value::String(text) => text.clone(),
        number => number.as_f64().unwrap_or_else(|| panic!("{number} is not a result")).to_string(),
    }
}
