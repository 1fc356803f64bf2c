//! A run that is killed, stopped and resized again and again gives what an uninterrupted one gives.

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::RESUMING;
use crate::support::duckdb::{difference, final_rows};
use crate::support::resuming::STEPS;
use crate::support::{Scratch, json_lines};
use crate::windows::EPOCH_MS;

const RECORDS: usize = 3000;
const MOST_RUNS: usize = 200;

/// These are combined before the shuffle, unless those of the second list are added.
const COMBINED: &str = "n: count(*), total: sum(d), mean: avg(v) FILTER (WHERE v > 0), low: min(v), \
                        word: max(s), halves: sum(CAST(v AS DOUBLE) / 2), last: max(t)";
const UNCOMBINED: &str = "words: count(DISTINCT s), once: sum(DISTINCT v), spread: var_samp(v), \
                          about: approx_distinct(d), middle: approx_median(v)";

/// A bolt's id, its keys in the manifest, and the key of its result if that is updated.
type Case = (&'static str, String, Option<&'static [&'static str]>);

/// A few keys have most of the records, so a checkpoint finds some key groups little changed.
fn records() -> String {
    let (mut random, mut clock) = (ChaCha8Rng::seed_from_u64(4), 0);
    let record = |_| {
        clock += if random.random_bool(0.003) { 2500 } else { random.random_range(0..6) };
        let behind = if random.random_bool(0.2) { random.random_range(0..400) } else { 0 };
        let keys = if random.random_bool(0.6) { 4 } else { 120 };
        let mut value = |range| random.random_bool(0.95).then(|| random.random_range(range));
        json!({
            "t": EPOCH_MS + clock - behind,
            "k": value(0..keys).map(|key: i32| format!("{}{key}", "key ".repeat(key as usize % 9))),
            "v": value(-9..20),
            "d": value(-5000..99_999).map(|cents| f64::from(cents) / 100.0),
            "s": value(0..30).map(|word| "ab".repeat(word as usize)),
        })
    };
    json_lines(&(0..RECORDS).map(record).collect::<Vec<_>>())
}

fn manifest(cases: &[Case], pace: &str, executors: usize) -> String {
    let bolt = |(id, keys, _): &Case| format!("  {id}: {{{keys}, parallelism: {executors}}}\n");
    let sink = |(id, ..): &Case| format!("  {id}_out: {{type: file, from: {id}, path: {id}.jsonl}}\n");
    format!(
        "key_groups: 4
checkpoints: {{interval: 20ms}}
tuning: {{mode: off, limits: {{threads: 3}}}}
spouts:
  events:
    type: file
    path: in.jsonl
    format: json
    fields: {{t: timestamp, k: string, v: int64, d: 'decimal(9, 2)', s: string}}
    event_time: {{field: t, max_delay: 100ms}}
    {pace}
bolts:\n{}sinks:\n{}",
        cases.iter().map(bolt).collect::<String>(),
        cases.iter().map(sink).collect::<String>()
    )
}

fn assert_interruptions_change_nothing(cases: &[Case]) {
    let [plain, interrupted] = [(); 2].map(|()| Scratch::new());
    [&plain, &interrupted].into_iter().for_each(|scratch| _ = scratch.write("in.jsonl", records()));
    plain.run_manifest(&manifest(cases, "", 1), &[]).succeeds();

    let ended = (0..MOST_RUNS).position(|run| {
        interrupted.manifest(&manifest(cases, "rate: 600/s", [2, 1, 3][run % 3]));
        if run % 4 == 1 {
            let stopped = interrupted.run(&[&RESUMING[..], &["--duration", "100ms"]].concat()).succeeds();
            assert!(!stopped.stderr.contains("discarded"), "{}", stopped.stderr);
            return false;
        }
        // The first kill comes at a checkpoint that every run gets to, however slow the machine is.
        let fault = format!("kill:{}:{}", STEPS[run % STEPS.len()], if run == 0 { 2 } else { 4 + run % 3 });
        let finished = interrupted.spawn_with_fault(&RESUMING, &fault).wait_unless_killed();
        finished.map(|finished| finished.succeeds()).is_some()
    });
    assert!(ended > Some(1), "it ended in run {ended:?}");

    for (id, _, key) in cases {
        let [found, expected]: [Vec<Value>; 2] = [&interrupted, &plain].map(|scratch| {
            let rows = scratch.rows(&format!("{id}.jsonl"));
            key.map_or(rows.clone(), |key| final_rows(&rows, key))
        });
        assert!(!expected.is_empty(), "`{id}` emits nothing");
        assert_eq!(difference(&found, &expected), None, "in `{id}`");
    }
    let files = || cases.iter().map(|(id, ..)| interrupted.read(&format!("{id}.jsonl"))).collect::<Vec<_>>();
    let before = files();
    interrupted.run(&RESUMING).succeeds();
    assert!(files() == before, "a finished job emitted something when it was run again");
}

#[test]
fn running_aggregates() {
    let by_key = |keys: &str| format!("type: aggregate, from: events, group_by: [k], {keys}");
    // Keys come and go here, and every fold takes values back.
    let by_count = |from: &str| {
        format!(
            "type: aggregate, from: {from}, group_by: [n], compute: {{keys: count(*), least: min(total), \
             word: max(word), halves: sum(halves), lows: count(DISTINCT low), last: max(last)}}"
        )
    };
    let query = "SELECT k, sum(v) AS total FROM events GROUP BY k HAVING sum(v) % 2 = 0";
    assert_interruptions_change_nothing(&[
        ("combined", by_key(&format!("compute: {{{COMBINED}}}")), Some(&["k"])),
        ("uncombined", by_key(&format!("compute: {{{COMBINED}, {UNCOMBINED}}}")), Some(&["k"])),
        ("ticking", by_key(&format!("tick: 60ms, compute: {{{COMBINED}}}")), Some(&["k"])),
        (
            "keyless",
            format!("type: aggregate, from: events, compute: {{{COMBINED}, {UNCOMBINED}}}"),
            Some(&[]),
        ),
        ("of_combined", by_count("combined") + ", tick: 90ms", Some(&["n"])),
        ("of_ticking", by_count("ticking"), Some(&["n"])),
        ("even", format!("type: sql, query: '{query}'"), Some(&["k"])),
    ]);
}

fn window(keys: &str, compute: &str) -> String {
    format!("type: window, from: events, group_by: [k], {keys}, compute: {{{compute}}}")
}

const REVISED: Option<&[&str]> = Some(&["window_start", "window_end", "k"]);

#[test]
fn tumbling_and_sliding_windows() {
    let all = format!("{COMBINED}, {UNCOMBINED}");
    let of_closed =
        "SELECT window_start, window_end, max(n) AS most FROM tumbling GROUP BY window_start, window_end";
    assert_interruptions_change_nothing(&[
        ("tumbling", window("size: 1500ms", COMBINED), None),
        ("late", "type: select, from: tumbling.late, compute: {at: t, key: k}".to_owned(), None),
        ("closed", format!("type: sql, query: '{of_closed}'"), None),
        ("revised", window("size: 300ms, allowed_lateness: 200ms", COMBINED), REVISED),
        ("sliding", window("size: 2200ms, slide: 500ms, offset: 70ms", &all), None),
        ("sliding_revised", window("size: 900ms, slide: 300ms, allowed_lateness: 150ms", COMBINED), REVISED),
    ]);
}

#[test]
fn sessions_and_count_windows() {
    let all = format!("{COMBINED}, {UNCOMBINED}");
    assert_interruptions_change_nothing(&[
        ("sessions", window("gap: 700ms", &all), None),
        ("revised", window("gap: 30ms, allowed_lateness: 250ms", COMBINED), REVISED),
        ("counted", window("by: count, size: 7", COMBINED), None),
        ("counted_sliding", window("by: count, size: 11, slide: 4", &all), None),
    ]);
}
