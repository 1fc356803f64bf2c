//! Spouts that go on from a checkpoint.

mod files;
mod follow;
mod generator;
mod globs;

use std::fs::OpenOptions;
use std::io::Write;

use crate::support::{Finished, Scratch, integers, parse_rows};

const RUN: [&str; 4] = ["run", "m.yaml", "--state-dir", "state"];
const IDS: &str = "type: file, format: csv, fields: {id: int64}";

/// Copies the records of a spout with `keys` to standard output.
fn copying(keys: &str) -> String {
    format!(
        "spouts: {{in: {{{keys}}}}}\n\
         sinks: {{out: {{type: file, from: in, path: '-'}}}}\n\
         checkpoints: {{interval: 20ms}}\n\
         tuning: {{mode: off}}"
    )
}

/// Keys that end a spout once this many records have been read, over all its runs.
fn until(records: usize) -> String {
    format!("rate: [{{for: {records}ms, at: 1000/s}}]")
}

#[track_caller]
fn resume(scratch: &Scratch, keys: &str) -> Finished {
    scratch.run_manifest(&copying(keys), &RUN[2..])
}

#[track_caller]
fn resume_dropping(scratch: &Scratch, keys: &str) -> Finished {
    scratch.run_manifest(&copying(keys), &[&RUN[2..], &["--drop-state", "in"]].concat())
}

#[track_caller]
fn ids(finished: Finished) -> Vec<i64> {
    integers(&parse_rows(&finished.succeeds().stdout), "id")
}

/// Where the dead letters in the state folder came from.
fn dead_places(scratch: &Scratch) -> Vec<String> {
    let letters = parse_rows(&scratch.lines_so_far("state/dead-letters.jsonl"));
    letters.iter().map(|letter| letter["place"].as_str().unwrap().to_owned()).collect()
}

fn append(scratch: &Scratch, name: &str, bytes: impl AsRef<[u8]>) {
    OpenOptions::new().append(true).open(scratch.path(name)).unwrap().write_all(bytes.as_ref()).unwrap();
}

#[track_caller]
fn assert_refused(finished: Finished, facet: &str) {
    assert!(finished.code != 0 && finished.stdout.is_empty(), "{finished:?}");
    finished.says(facet).says("--drop-state in");
}
