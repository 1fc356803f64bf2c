//! A followed file changes while a `catch_up` query is behind.

use rustix::process::Signal;
use serde_json::json;

use super::{FIELDS, Gate, RESUME, RUN, first_query, gate_bolt, numbers, records};
use crate::support::{Running, Scratch};

/// With these, the query's reader cannot have the whole file in memory.
const PADDING: usize = 4000;
const RECORDS: i64 = 3000;

/// Starts a run, and waits until the primary has all of the file and the query is stuck at its first record.
fn stuck(arguments: &[&str]) -> (Scratch, Gate, Running) {
    let (scratch, gate) = (Scratch::new(), Gate::shut());
    scratch.write("in.jsonl", records(0..RECORDS, 0, PADDING));
    scratch.manifest(&format!(
        "spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}, follow: true}}}}\nbolts: {{{}}}\n\
         sinks: {{all: {{type: file, from: in, path: all.jsonl}}, out: {{type: file, from: gate, path: out.jsonl, optional: catch_up}}}}",
        gate_bolt(&gate.service)
    ));
    let mut running = scratch.spawn(&[arguments, &["--drain"]].concat());
    running.wait_until("the query is stuck", |_| gate.is_reached());
    await_record(&mut running, &scratch, "all.jsonl", RECORDS - 1);
    (scratch, gate, running)
}

fn await_record(running: &mut Running, scratch: &Scratch, file: &str, n: i64) {
    running.wait_until(&format!("{file} has record {n}"), |_| numbers(scratch, file).last() == Some(&n));
}

fn drain(running: Running) -> String {
    running.signal(Signal::INT);
    running.wait().succeeds().stderr
}

/// The query has a start of the first file and then `later`, and has told of the rest as one gap up to line `to`.
#[track_caller]
fn assert_one_gap(scratch: &Scratch, stderr: &str, later: &[i64], to: i64) {
    let (seen, all, query) =
        (numbers(scratch, "out.jsonl"), numbers(scratch, "all.jsonl"), first_query(scratch));
    let (early, missed) = (seen.len() - later.len(), all.len() - seen.len());
    assert_eq!(seen, [&all[..early], later].concat());
    let (from, to) = (format!("in.jsonl:{}", early + 1), format!("in.jsonl:{to}"));
    assert_eq!(
        query["gaps"],
        json!([{"spout": "in", "from": from, "to": to, "records": missed}]),
        "{stderr}"
    );
    assert_eq!([&query["records"], &query["missed"], &query["behind"]], [seen.len(), missed, 0]);
    assert!(stderr.contains(&format!("it missed {missed} records, from {from} to {to}")), "{stderr}");
}

#[test]
fn what_truncations_take_is_a_gap() {
    let (scratch, gate, mut running) = stuck(&RUN);
    for later in [5000..5030, 6000..6020] {
        scratch.write("in.jsonl", records(later.clone(), -1, 0));
        await_record(&mut running, &scratch, "all.jsonl", later.end - 1);
    }
    gate.open();
    await_record(&mut running, &scratch, "out.jsonl", 6019);
    let stderr = drain(running);
    assert_one_gap(&scratch, &stderr, &Vec::from_iter(6000..6020), 30);
}

#[test]
fn a_drain_ends_although_the_file_is_left_empty() {
    let (scratch, gate, running) = stuck(&RUN);
    scratch.write("in.jsonl", "");
    gate.open();
    let stderr = drain(running);
    assert_one_gap(&scratch, &stderr, &[], RECORDS);
}

#[test]
fn a_file_that_is_renamed_is_read_to_its_end() {
    let (scratch, gate, mut running) = stuck(&RUN);
    std::fs::rename(scratch.path("in.jsonl"), scratch.path("in.jsonl.1")).unwrap();
    scratch.write("in.jsonl", records(RECORDS..RECORDS + 500, -1, 0));
    await_record(&mut running, &scratch, "all.jsonl", RECORDS + 499);
    gate.open();
    drain(running);
    assert_eq!(numbers(&scratch, "out.jsonl"), Vec::from_iter(0..RECORDS + 500));
    assert_eq!(first_query(&scratch)["coverage"], 1.0);
}

#[test]
fn a_file_that_is_replaced_between_runs_is_a_gap_that_later_runs_keep() {
    let (scratch, gate, running) = stuck(&RESUME);
    drop(running);
    gate.open();
    let run_up_to = |end: i64| {
        scratch.write("in.jsonl", records(5000..end, -1, 0));
        let mut running = scratch.spawn(&[&RESUME[..], &["--drain"]].concat());
        await_record(&mut running, &scratch, "out.jsonl", end - 1);
        drain(running)
    };
    let stderr = [5050, 5080].map(run_up_to).concat();
    assert_one_gap(&scratch, &stderr, &Vec::from_iter(5000..5080), RECORDS);
    assert_eq!(first_query(&scratch)["gaps"], json!(scratch.rows("state/optional/out/gaps-in.jsonl")));
}
