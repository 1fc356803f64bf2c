//! `tests/fixtures/checkpoints-1` is a run in format 1 that was killed with its output pending. It is never
//! made again: each release must resume these very bytes. State that it lacks is pinned beside its code.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::RUN;
use crate::support::duckdb::{difference, final_rows};
use crate::support::{Scratch, sorted};

/// The outputs that are updating, and their keys.
const KEYS: [(&str, &[&str]); 11] = [
    ("totals", &["k"]),
    ("of_totals", &[]),
    ("distinct", &[]),
    ("by_clock", &[]),
    ("lenient", &["window_start", "k"]),
    ("left", &["_left_row", "_right_row"]),
    ("leaders", &["place"]),
    ("largest", &["_rank"]),
    ("latest", &["k"]),
    ("query", &["s"]),
    ("sources", &["line"]),
];

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

fn fixture() -> Scratch {
    let scratch = Scratch::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/checkpoints-1"), &scratch.path(""));
    scratch
}

/// Returns the number of records that it read.
#[track_caller]
fn run(scratch: &Scratch, arguments: &[&str]) -> u64 {
    let run = scratch.run(&[arguments, &["--report", "report.json"]].concat()).succeeds();
    assert!(!run.stderr.contains("damaged"), "{}", run.stderr);
    scratch.json("report.json")["records_in"].as_u64().unwrap()
}

fn result(scratch: &Scratch, output: &str) -> Vec<Value> {
    let rows = scratch.rows(&format!("out/{output}"));
    let key = KEYS.iter().find(|(name, _)| *name == output);
    let mut rows = key.map_or(rows.clone(), |(_, key)| final_rows(&rows, key));
    // A join's numbers for its rows need only be distinct.
    rows.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|name, _| !name.ends_with("_row")));
    sorted(rows)
}

#[test]
fn its_checkpoint_and_its_savepoint_end_as_an_uninterrupted_run_does() {
    let whole = fixture();
    let all_records = run(&whole, &["run", "m.yaml", "--overwrite"]);
    let outputs = fs::read_dir(whole.path("out")).unwrap().map(|entry| entry.unwrap().file_name());
    let outputs: Vec<String> = outputs.map(|name| name.into_string().unwrap()).collect();
    assert_eq!(outputs.len(), whole.read("m.yaml").matches("path: out/").count());

    let reread = [&[][..], &["--from-savepoint", "early"]].map(|flags| {
        let resumed = fixture();
        let records = run(&resumed, &[&RUN, flags].concat());
        for output in &outputs {
            let (found, expected) = (result(&resumed, output), result(&whole, output));
            assert!(!expected.is_empty(), "`{output}` is empty");
            assert!(found == expected, "`{output}` with {flags:?}: {:?}", difference(&found, &expected));
        }
        records
    });
    assert!(0 < reread[0] && reread[0] < reread[1] && reread[1] < all_records, "{reread:?}");
}
