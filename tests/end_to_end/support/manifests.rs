//! Short ways to write the manifests that tests run.

use serde_json::Value;

use super::{Finished, Scratch, parse_rows};

impl Scratch {
    /// Writes `m.yaml`. Two lines, the version and the name, come before `body`.
    pub fn manifest(&self, body: &str) -> std::path::PathBuf {
        self.write("m.yaml", format!("version: 1\nname: test\n{}\n", body.trim_start_matches('\n')))
    }

    #[track_caller]
    pub fn run_manifest(&self, body: &str, flags: &[&str]) -> Finished {
        self.manifest(body);
        self.run(&[&["run", "m.yaml"], flags].concat())
    }
}

/// A topology from the spout `in`, which reads `in.jsonl`, through `bolts` to the sink `out`, which writes
/// what the bolt `last` emits. `fields` and `bolts` are the insides of YAML maps in flow style.
pub fn pipeline(fields: &str, bolts: &str) -> String {
    format!(
        "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{{fields}}}}}}}\n\
         bolts: {{{bolts}}}\n\
         sinks: {{out: {{type: file, from: last, path: out.jsonl}}}}\n\
         tuning: {{mode: off, limits: {{threads: 4}}}}"
    )
}

pub struct Transformed {
    pub rows: Vec<Value>,
    pub dead_letters: Vec<Value>,
}

impl Transformed {
    /// The line of `in.jsonl` that each dead letter came from, in ascending order.
    #[track_caller]
    pub fn dead_lines(&self) -> Vec<u64> {
        let line = |letter: &Value| letter["place"].as_str()?.rsplit_once("in.jsonl:")?.1.parse().ok();
        let lines = self.dead_letters.iter().map(|it| line(it).unwrap_or_else(|| panic!("no place in {it}")));
        let mut lines: Vec<u64> = lines.collect();
        lines.sort();
        lines
    }
}

/// Runs a [`pipeline`] on `input`.
#[track_caller]
pub fn transform(fields: &str, bolts: &str, input: impl AsRef<[u8]>) -> Transformed {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", input);
    let stderr = scratch.run_manifest(&pipeline(fields, bolts), &[]).succeeds().stderr;
    let letters: Vec<&str> = stderr.lines().filter(|line| line.starts_with('{')).collect();
    Transformed { rows: scratch.rows("out.jsonl"), dead_letters: parse_rows(&letters.join("\n")) }
}
