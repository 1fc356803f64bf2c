use std::collections::BTreeMap;

use serde_json::Value;

use super::{FIELDS, Gate, RESUME, RUN, first_query, gate_bolt, numbers, records};
use crate::support::{Scratch, integers, parse_rows};

/// With these, 6,000 records are more than a tap and the queues behind it hold.
const PADDING: usize = 4000;

/// The numbers of the records in `gaps`, each of which must count them right.
#[track_caller]
fn missed(gaps: &[Value]) -> Vec<i64> {
    let numbers = |gap: &Value| {
        let line = |end: &str| gap[end].as_str().unwrap().rsplit_once(':').unwrap().1.parse::<i64>().unwrap();
        assert_eq!(gap["records"], line("to") - line("from") + 1, "{gap}");
        line("from") - 1..line("to")
    };
    let ranges: Vec<_> = gaps.iter().map(numbers).collect();
    assert!(ranges.windows(2).all(|pair| pair[0].end < pair[1].start), "gaps touch: {ranges:?}");
    ranges.into_iter().flatten().collect()
}

#[track_caller]
fn assert_accounted_for(seen: &[i64], missed: &[i64], all: i64) {
    let mut both = [seen, missed].concat();
    both.sort_unstable();
    assert!(both == Vec::from_iter(0..all), "{} seen and {} missed of {all}", seen.len(), missed.len());
}

/// Runs `bolts` behind a gate that is shut while the primary reads most of 7,000 records from a pipe.
fn overflow(bolts: &str, last: &str) -> (Scratch, String) {
    let (scratch, gate) = (Scratch::new(), Gate::shut());
    scratch.manifest(&format!(
        "slo: {{latency: 3m}}\nblocks: {{interval: 50ms}}\n\
         spouts: {{in: {{type: file, path: '-', {FIELDS}}}}}\nbolts:\n  {}\n  {bolts}\n\
         sinks: {{all: {{type: file, from: in, path: all.jsonl}}, out: {{type: file, from: {last}, path: out.jsonl, optional: skip}}}}",
        gate_bolt(&gate.service)
    ));
    let mut running = scratch.spawn(&RUN);
    running.feed(records(0..551, 550, 0));
    running.wait_until("the query is stuck", |_| gate.is_reached());
    running.feed(records(551..6500, -1, PADDING));
    running
        .wait_until("the primary has gone on", |_| scratch.lines_so_far("all.jsonl").lines().count() == 6500);
    gate.open();
    running.feed(records(6500..7000, -1, 0));
    running.close_input();
    let stderr = running.wait().succeeds().stderr;
    (scratch, stderr)
}

#[test]
fn every_record_is_either_seen_or_in_a_gap_that_is_shown() {
    let (scratch, stderr) = overflow("", "gate");
    let (query, seen) = (first_query(&scratch), numbers(&scratch, "out.jsonl"));
    let gaps = query["gaps"].as_array().unwrap();
    assert_accounted_for(&seen, &missed(gaps), 7000);
    assert_eq!([&query["records"], &query["missed"]], [seen.len(), 7000 - seen.len()]);
    assert!(query["coverage"].as_f64().unwrap() < 0.7);
    for gap in gaps {
        let [from, to] = ["from", "to"].map(|end| gap[end].as_str().unwrap());
        assert!(
            stderr.contains(&format!("it missed {} records, from {from} to {to}", gap["records"])),
            "{stderr}"
        );
    }
    assert_eq!(scratch.rows("out.jsonl")[0].get("_partial"), None);
}

#[test]
fn a_window_that_lacks_records_is_marked_and_those_far_from_a_gap_are_not() {
    let timed = "timed: {type: event_time, from: gate, field: at, max_delay: 5s}";
    let tumbled = |bound| {
        format!(
            "sums: {{type: sql, query: \"SELECT {bound}, min(n) AS n, count(*) AS seen FROM \
             TABLE(TUMBLE(TABLE timed, DESCRIPTOR(at), INTERVAL '100' SECOND)) GROUP BY window_start, window_end\"}}"
        )
    };
    let sliding =
        "sums: {type: window, from: timed, size: 100s, slide: 50s, compute: {n: min(n), seen: count(*)}}";
    for window in [sliding.to_owned(), tumbled("window_end")] {
        let (scratch, _) = overflow(&format!("{timed}\n  {window}"), "sums");
        let missed = missed(first_query(&scratch)["gaps"].as_array().unwrap());
        let (mut rows, mut kinds) = (scratch.rows("out.jsonl"), BTreeMap::new());
        rows.retain(|row| (50..6900).contains(&row["n"].as_i64().unwrap()));
        for (row, first) in rows.iter().zip(integers(&rows, "n")) {
            let is_near_gap = missed.iter().any(|missed| (first - 120..first + 120).contains(missed));
            assert!(row["seen"] == 100 || row["_partial"] == true, "unmarked: {row}");
            assert!(is_near_gap || row["_partial"] == false, "marked: {row}");
            *kinds.entry(row["_partial"].as_bool().unwrap()).or_insert(0) += 1;
        }
        assert!(kinds[&true] >= 1 && kinds[&false] >= 5, "{kinds:?}");
    }
}

#[test]
fn a_window_that_does_not_show_its_bounds_is_marked_from_the_first_gap_on() {
    let (scratch, _) =
        overflow("sums: {type: window, from: gate, by: count, size: 100, compute: {n: max(n)}}", "sums");
    let first_missed = missed(first_query(&scratch)["gaps"].as_array().unwrap())[0];
    let mut rows = scratch.rows("out.jsonl");
    rows.retain(|row| row["n"].as_i64().unwrap() > first_missed);
    assert!(!rows.is_empty() && rows.iter().all(|row| row["_partial"] == true));
}

fn copying(gate: &Gate, rate: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.manifest(&format!(
        "slo: {{latency: 3m}}\nblocks: {{interval: 50ms}}\ncheckpoints: {{interval: 20ms}}\n\
         spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}{rate}}}}}\nbolts: {{{}}}\n\
         sinks: {{all: {{type: file, from: in, path: all.jsonl}}, out: {{type: file, from: gate, path: out.jsonl, optional: skip}}}}",
        gate_bolt(&gate.service)
    ));
    scratch
}

fn stored_gaps(scratch: &Scratch) -> Vec<Value> {
    parse_rows(&scratch.lines_so_far("state/optional/out/gaps-in.jsonl"))
}

#[test]
fn what_the_primary_committed_before_a_crash_is_a_gap() {
    let gate = Gate::shut();
    let scratch = copying(&gate, "");
    scratch.write("in.jsonl", records(0..500, 0, 0));
    let mut running = scratch.spawn(&RESUME);
    running.wait_until("the primary has committed", |_| {
        gate.is_reached() && numbers(&scratch, "all.jsonl").len() == 500
    });
    drop(running);

    scratch.run(&RESUME).succeeds().says("it missed 500 records, from in.jsonl:1 to in.jsonl:500");
    scratch.write("in.jsonl", records(0..600, 0, 0));
    scratch.run(&RESUME).succeeds();
    assert_eq!(
        (missed(&stored_gaps(&scratch)), numbers(&scratch, "out.jsonl")),
        ((0..500).collect(), (500..600).collect())
    );

    scratch.write("m.yaml", scratch.read("m.yaml").replace("skip", "catch_up"));
    scratch.run(&RESUME).exits_with(2).says("its `optional` changed from `skip`");
}

#[test]
fn through_kills_no_record_is_seen_twice_or_lost_unrecorded() {
    let scratch = copying(&Gate::shut(), ", rate: 1500/s");
    scratch.write("in.jsonl", records(0..6000, -1, 0));
    assert!(scratch.run_through_kills(&RESUME, 5).1 >= 2);
    assert_eq!(numbers(&scratch, "all.jsonl"), Vec::from_iter(0..6000));
    assert_accounted_for(&numbers(&scratch, "out.jsonl"), &missed(&stored_gaps(&scratch)), 6000);
    assert_eq!(first_query(&scratch)["gaps"], Value::from(stored_gaps(&scratch)));
}
