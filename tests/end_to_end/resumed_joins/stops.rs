//! What one run leaves to the next: times to live that go on meanwhile, and state that is not written again.
//! No test needs a run to be quick.

use std::io::Write;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::RUN;
use crate::support::{Scratch, integers, json_lines, parse_rows};

/// Appends `(k, x)` to the input, and runs until the output has `lines` in all. Returns those.
#[track_caller]
fn run(scratch: &Scratch, bolts: &str, input: &[(i64, i64)], lines: usize) -> Vec<Value> {
    let rows: Vec<Value> = input.iter().map(|(k, x)| json!({"k": k, "x": x})).collect();
    let mut file = std::fs::File::options().create(true).append(true).open(scratch.path("in")).unwrap();
    file.write_all(json_lines(&rows).as_bytes()).unwrap();
    scratch.manifest(&format!(
        "spouts: {{in: {{type: file, path: in, follow: true, format: json, fields: {{k: int64, x: int64}}}}}}\n\
         bolts: {{{bolts}}}\nsinks: {{out: {{type: file, from: last, path: out}}}}\nslo: {{latency: 100ms}}\n\
         guarantee: at_least_once\ncheckpoints: {{interval: 1h}}"
    ));
    let mut running = scratch.spawn(&[&RUN[..], &["--report", "report.json"]].concat());
    running.wait_until("the results are out", |_| scratch.lines_so_far("out").lines().count() >= lines);
    running.signal(Signal::TERM);
    running.wait().succeeds();
    parse_rows(&scratch.read("out"))
}

fn outlive_two_seconds() {
    std::thread::sleep(Duration::from_millis(2100));
}

#[test]
fn a_key_is_remembered_with_its_arrival_under_any_time_to_live() {
    let (scratch, first) =
        (Scratch::new(), |ttl| format!("last: {{type: deduplicate, from: in, by: k{ttl}}}"));
    run(&scratch, &first(""), &[(1, 1)], 1);
    run(&scratch, &first(", ttl: 1h"), &[(1, 2), (2, 3)], 2);
    outlive_two_seconds();
    let rows = run(&scratch, &first(", ttl: 2s"), &[(1, 4), (2, 5), (3, 6)], 5);
    assert_eq!(integers(&rows, "x"), [1, 3, 4, 5, 6]);
}

#[test]
fn a_last_row_that_expired_meanwhile_is_deleted_once() {
    let scratch = Scratch::new();
    let last = |ttl| format!("last: {{type: deduplicate, from: in, by: k, keep: last, ttl: {ttl}}}");
    run(&scratch, &last("1h"), &[(1, 1)], 1);
    run(&scratch, &last("10ms"), &[], 2);
    let rows = run(&scratch, &last("1h"), &[(1, 1)], 3);
    assert_eq!(rows, [json!({"k": 1, "x": 1}), json!({"k": 1, "_deleted": true}), json!({"k": 1, "x": 1})]);
}

#[test]
fn a_join_forgets_what_expired_meanwhile() {
    let join = |ttl| {
        format!(
            "side: {{type: filter, from: in, where: x > 0}}, \
             last: {{type: join, from: [side, side.rejected], on: k, prefix: r_{ttl}}}"
        )
    };
    let scratch = Scratch::new();
    run(&scratch, &join(""), &[(1, 1), (1, -1)], 1);
    run(&scratch, &join(", ttl: 1h"), &[(1, 2)], 2);
    outlive_two_seconds();
    let rows = run(&scratch, &join(", ttl: 2s"), &[(1, 3), (1, -3)], 3);
    assert_eq!((integers(&rows, "x"), integers(&rows, "r_x")), (vec![1, 2, 3], vec![-1, -1, -3]));
}

#[test]
fn one_more_row_does_not_rewrite_a_long_history() {
    // A small state is written whole in every checkpoint.
    const ROWS: usize = 30_000;
    let history: Vec<_> = (1..=ROWS as i64).map(|x| (1, x)).collect();
    for bolts in [
        "side: {type: filter, from: in, where: x > 0}, \
         last: {type: join, from: [side, side.rejected], on: k, kind: left, prefix: r_}",
        "last: {type: top_n, from: in, order_by: [x], limit: 50000}",
        "last: {type: sql, query: 'SELECT k, x FROM (SELECT *, row_number() OVER (PARTITION BY x ORDER BY proctime()) AS n FROM \"in\") WHERE n = 1'}",
        "last: {type: over, from: in, rows: 50000, compute: {s: sum(x)}}",
        "last: {type: over, from: in, compute: {p: 'lag(x, 50000)'}}",
    ] {
        let scratch = Scratch::new();
        let written = || scratch.json("report.json")["checkpoints"]["written_bytes"].as_u64().unwrap();
        run(&scratch, bolts, &history, ROWS);
        let at_first = written();
        run(&scratch, bolts, &[(1, 40_000)], ROWS + 1);
        assert!(written() * 4 < at_first, "{} bytes after {at_first} for {bolts}", written());
    }
}
