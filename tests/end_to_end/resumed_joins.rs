//! Joins, top-N, deduplication, `over` and `map_match` through kills, stops and changes of parallelism.
//! Each must give what it gives in one run with no checkpoints, which other tests compare with DuckDB.

mod edits;
mod stops;

use orientstream_datasets::Dataset;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::joins::write_inputs;
use crate::support::duckdb::final_rows;
use crate::support::resuming::STEPS;
use crate::support::{Scratch, generate, sorted};

const RUN: [&str; 4] = ["run", "m.yaml", "--state-dir", "state"];

/// A stream, and its key if it is updating.
type Stream<'a> = (&'a str, &'a [&'a str]);

/// Reads what [`write_inputs`] wrote.
fn spouts(rate: &str) -> String {
    let spout = |name: &str, fields: &str, time: &str| {
        format!(
            "  {name}: {{type: file, path: {name}.jsonl, format: json, fields: {{{fields}, {time}: timestamp}}, \
             rate: {rate}, event_time: {{field: {time}, max_delay: 5s, idle_after: 1h}}}}\n"
        )
    };
    let a = spout("a", "id: int64, k: int32, tag: string, x: int64", "ts");
    format!("spouts:\n{a}{}", spout("b", "n: int64, k: int64, tag: string, y: float64", "t"))
}

/// `bolts` are one a line, in flow style without the closing brace. A stream goes to the file `run-stream`.
fn topology(spouts: &str, bolts: &str, streams: &[&str], run: &str, parallelism: usize) -> String {
    let lines = bolts.lines().map(str::trim).filter(|line| !line.is_empty());
    let bolts: String = lines.map(|bolt| format!("  {bolt}, parallelism: {parallelism}}}\n")).collect();
    let sink = |stream: &&str| {
        format!("  to_{}: {{type: file, from: {stream}, path: {run}-{stream}}}\n", stream.replace('.', "_"))
    };
    format!(
        "{spouts}bolts:\n{bolts}sinks:\n{}blocks: {{interval: 10ms}}\nslo: {{latency: 200ms}}\n\
         tuning: {{mode: off, limits: {{threads: 3}}}}\n",
        streams.iter().map(sink).collect::<String>()
    )
}

/// `spouts` gets a rate.
#[track_caller]
fn check_with(scratch: &Scratch, spouts: impl Fn(&str) -> String, bolts: &str, streams: &[Stream]) {
    let names: Vec<&str> = streams.iter().map(|(name, _)| *name).collect();
    scratch.run_manifest(&topology(&spouts("100000/s"), bolts, &names, "whole", 1), &[]).succeeds();

    for run in 0.. {
        assert!(run < 300, "it does not get to its end");
        let manifest = topology(&spouts("200/s"), bolts, &names, "resumed", [1, 4, 2, 3, 5][run % 5]);
        scratch.manifest(&(manifest + "guarantee: exactly_once\ncheckpoints: {interval: 30ms}"));
        if run % 4 == 3 {
            let stopped = scratch.run(&[&RUN[..], &["--duration", "150ms"]].concat()).succeeds();
            assert!(!stopped.stderr.contains("discarded"), "{}", stopped.stderr);
            continue;
        }
        // Every run has a first and a last checkpoint, so the first run is killed on any machine.
        let fault = format!("kill:{}:{}", STEPS[(run + 3) % STEPS.len()], if run == 0 { 2 } else { 6 });
        if let Some(finished) = scratch.spawn_with_fault(&RUN, &fault).wait_unless_killed() {
            assert!(run > 0, "it was never killed:\n{}", finished.stderr);
            finished.succeeds();
            break;
        }
    }
    let written = || names.iter().map(|name| scratch.read(&format!("resumed-{name}"))).collect::<Vec<_>>();
    let at_the_end = written();
    scratch.run(&RUN).succeeds();
    assert!(written() == at_the_end, "a finished job wrote more when it was run again");

    for (stream, key) in streams {
        let [whole, resumed] = ["whole", "resumed"].map(|run| {
            let rows = scratch.rows(&format!("{run}-{stream}"));
            sorted(if key.is_empty() { rows } else { final_rows(&rows, key) })
        });
        assert!(!whole.is_empty(), "the data does not exercise `{stream}`");
        let first = whole.iter().zip(&resumed).find(|(one, other)| one != other);
        assert!(whole == resumed, "`{stream}` has {} rows for {}: {first:?}", resumed.len(), whole.len());
    }
}

#[track_caller]
fn check(bolts: &str, streams: &[Stream]) {
    let scratch = Scratch::new();
    write_inputs(&scratch, 7);
    check_with(&scratch, spouts, bolts, streams);
}

#[test]
fn joins_over_the_whole_history() {
    let bolts = "
        inner: {type: join, from: [a, b], on: [k, tag], where: x < y
        left: {type: join, from: [a, b], on: [k, tag], kind: left, where: x < y
        alive: {type: join, from: [a, b], on: k, ttl: 1h
        nested: {type: select, from: a, fields: [k], compute: {both: \"named_struct('id', id, 'tag', tag)\"}
        with_fields: {type: join, from: [nested, b], on: k
        counted: {type: aggregate, from: left, group_by: [tag], compute: {rows: count(*), matched: count(n)}";
    let left = ["_left_row", "_right_row"];
    check(
        bolts,
        &[("inner", &[]), ("left", &left), ("alive", &[]), ("with_fields", &[]), ("counted", &["tag"])],
    );
}

#[test]
fn joins_of_updating_streams() {
    let bolts = "
        sa: {type: aggregate, from: a, group_by: [k], compute: {c: count(*)}
        sb: {type: aggregate, from: b, group_by: [k], compute: {d: count(*)}
        by_key: {type: join, from: [a, sb], on: k, kind: left, where: d % 2 = 0
        by_result: {type: join, from: [sa, sb], on: {c: d}, kind: left
        with_rows: {type: join, from: [sa, b], on: {c: k}";
    let streams: [Stream; 3] = [
        ("by_key", &["_left_row"]),
        ("by_result", &["k", "c", "sb_k"]),
        ("with_rows", &["k", "c", "_right_row"]),
    ];
    check(bolts, &streams);
}

#[test]
fn joins_and_top_n_in_event_time() {
    let bolts = "
        around: {type: join, from: [a, b], on: k, within: [-4s, 30s], kind: left, where: x <> y
        before: {type: join, from: [a, b], on: tag, within: [-6s, -2s]
        wa: {type: window, from: a, size: 20s, group_by: [k], compute: {c: count(*)}
        wb: {type: window, from: b, size: 20s, group_by: [k], compute: {d: count(*)}
        both: {type: join, from: [wa, wb], on: k, within: window, kind: left
        first: {type: top_n, from: both, group_by: [window_end], order_by: [d DESC, k], limit: 2, rank: place";
    check(bolts, &[("around", &[]), ("before", &[]), ("before.late", &[]), ("both", &[]), ("first", &[])]);
}

#[test]
fn top_n_and_deduplication() {
    let bolts = "
        overall: {type: sql, query: 'SELECT * FROM a ORDER BY x DESC NULLS FIRST, tag LIMIT 70'
        few: {type: select, from: b, fields: [tag, y]
        repeats: {type: top_n, from: few, group_by: [tag], order_by: ['abs(y) asc'], limit: 9
        sums: {type: aggregate, from: a, group_by: [k, tag], compute: {total: sum(x)}
        ranked: {type: top_n, from: sums, group_by: [tag], order_by: [total NULLS FIRST], limit: 4, rank: place
        moving: {type: top_n, from: sums, group_by: [total], order_by: [k DESC], limit: 2
        first: {type: deduplicate, from: a, by: [k, tag]
        last: {type: deduplicate, from: a, by: [k], keep: last, ttl: 1h
        of_last: {type: aggregate, from: last, group_by: [tag], compute: {total: sum(x)}";
    let streams: [Stream; 7] = [
        ("overall", &["_rank"]),
        ("repeats", &["tag", "_rank"]),
        ("ranked", &["tag", "place"]),
        ("moving", &["total", "k", "tag"]),
        ("first", &[]),
        ("last", &["k"]),
        ("of_last", &["tag"]),
    ];
    check(bolts, &streams);
}

#[test]
fn over_in_every_kind_of_frame() {
    let folds = "s: sum(y / 7), c: count(*), low: min(y), word: max(tag)";
    let lags = "i: row_number(), p: lag(tag), q: 'lag(y + 1, 3, -n)', same: 'lag(n, 0)'";
    let bolts = format!(
        "all: {{type: over, from: b, group_by: [k], compute: {{{folds}, {lags}}}
         lags: {{type: over, from: b, group_by: [k], compute: {{{lags}}}
         rows: {{type: over, from: b, group_by: [tag], rows: 17, compute: {{{folds}, d: count(DISTINCT y)}}
         recent: {{type: over, from: b, group_by: [tag], range: 1h, compute: {{{folds}}}
         sorted: {{type: over, from: b, group_by: [tag], order_by: t, rows: 3, compute: {{{folds}, {lags}}}
         range: {{type: over, from: b, group_by: [tag], order_by: t, range: 30s, compute: {{{folds}}}
         sparse: {{type: over, from: b, group_by: [k], order_by: t, range: 10s, compute: {{{folds}}}"
    );
    let streams = ["all", "lags", "rows", "recent", "sorted", "sorted.late", "range", "sparse"];
    check(&bolts, &streams.map(|stream| (stream, &[][..])));
}

#[test]
fn undecided_points_outlive_kills_and_stops() {
    let (scratch, mut random) = (Scratch::new(), ChaCha8Rng::seed_from_u64(1));
    scratch.write("roads.json", generate(Dataset::Roads, 0, None, 1));
    // Leaving out lines gives every vehicle gaps, some of them longer than the timeout.
    let traffic = generate(Dataset::Traffic, 2, Some(5), 900);
    let kept = traffic.split_inclusive('\n').filter(|_| random.random_bool(0.6));
    scratch.write("in.jsonl", String::from_iter(kept));
    let spouts = |rate: &str| {
        let keys = format!(
            "type: file, path: in.jsonl, format: json, rate: {rate}, \
             fields: {{vehicle: string, time: timestamp, latitude: float64, longitude: float64}}"
        );
        format!(
            "spouts:\n  plain: {{{keys}}}\n  timed: {{{keys}, event_time: {{field: time, max_delay: 20s}}}}\n"
        )
    };
    let bolts = "
        as_they_come: {type: map_match, from: plain, roads: roads.json, gps_error: 25m, max_lag: 1h, idle_timeout: 1h
        hasty: {type: map_match, from: timed, roads: roads.json, gps_error: 25m, max_lag: 12s, idle_timeout: 18s
        nearest: {type: map_match, from: timed, roads: roads.json, method: nearest";
    check_with(&scratch, spouts, bolts, &[("as_they_come", &[]), ("hasty", &[]), ("nearest", &[])]);
}
