//! Joins, top-N, deduplication and `over` against DuckDB, on two seeded streams with nulls, repeats and
//! disorder. Each topology runs with one executor a bolt, with five, and through redeploys.

mod ranking;
mod refusals;
mod streams;
mod tables;
mod time_to_live;

use std::time::Duration;

use orientstream_spec::{Configuration, Tunable};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::duckdb::{difference, final_rows, query, table};
use crate::support::in_process::start;
use crate::support::{Scratch, json_lines};

const ROWS: i64 = 600;
const A: [(&str, &str); 5] =
    [("id", "int64"), ("k", "int32"), ("tag", "string"), ("x", "int64"), ("ts", "timestamp")];
const B: [(&str, &str); 5] =
    [("n", "int64"), ("k", "int64"), ("tag", "string"), ("y", "float64"), ("t", "timestamp")];

/// The rows that the spouts' `max_delay` makes late, and the others.
const LATENESS: &str = "
    CREATE TABLE a_late AS FROM a
    QUALIFY ts < max(ts) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) - INTERVAL 5 SECOND;
    CREATE TABLE b_late AS FROM b
    QUALIFY t < max(t) OVER (ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) - INTERVAL 5 SECOND;
    CREATE TABLE a_timely AS FROM a EXCEPT FROM a_late;
    CREATE TABLE b_timely AS FROM b EXCEPT FROM b_late;";

/// A stream, its key if it is updating, and the query that it must equal once `_` fields are left out.
type Check<'a> = (&'a str, &'a [&'a str], &'a str);

pub fn write_inputs(scratch: &Scratch, seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    for (file, fields, keys) in [("a.jsonl", A, 0..40), ("b.jsonl", B, 10..50)] {
        let row = |id: i64| {
            let second = 10 + id / 2 - random.random_range(0..8);
            let time = format!("2026-01-01T00:{:02}:{:02}Z", second / 60, second % 60);
            let tags = ["red", "green", "a tag too long to lie within a view", ""];
            let mut or_null = |value: Value| if random.random_ratio(1, 12) { Value::Null } else { value };
            let mut draw = ChaCha8Rng::seed_from_u64(seed << 32 | (id + keys.start * ROWS) as u64);
            let values = [
                json!(id),
                or_null(json!(draw.random_range(keys.clone()))),
                or_null(json!(tags[draw.random_range(0..tags.len())])),
                or_null(json!(draw.random_range(-20..20))),
                json!(time),
            ];
            Value::Object(fields.iter().map(|(name, _)| name.to_string()).zip(values).collect())
        };
        scratch.write(file, json_lines(&(0..ROWS).map(row).collect::<Vec<_>>()));
    }
}

/// Runs `bolts`, one a line in flow style without the closing brace, over the spouts `a` and `b`.
#[track_caller]
fn check(bolts: &str, checks: &[Check]) {
    check_with(|_| {}, bolts, checks);
}

#[track_caller]
fn check_with(prepare: impl Fn(&Scratch), bolts: &str, checks: &[Check]) {
    for (seed, parallelism) in [(1, "1"), (2, "5"), (3, "{max: 6}")] {
        let (scratch, redeploys) = (Scratch::new(), seed == 3);
        write_inputs(&scratch, seed);
        prepare(&scratch);
        let mut manifest = "spouts:\n".to_owned();
        for (name, fields) in [("a", A), ("b", B)] {
            let (time, rate) = (fields[4].0, if redeploys { "500/s" } else { "5000/s" });
            let fields = fields.map(|(name, kind)| format!("{name}: {kind}")).join(", ");
            manifest += &format!(
                "  {name}: {{type: file, path: {name}.jsonl, format: json, fields: {{{fields}}}, rate: {rate}, \
                 event_time: {{field: {time}, max_delay: 5s, idle_after: 1h}}}}\n"
            );
        }
        manifest += "bolts:\n";
        for bolt in bolts.lines().map(str::trim).filter(|line| !line.is_empty()) {
            manifest += &format!("  {bolt}, parallelism: {parallelism}}}\n");
        }
        manifest += "sinks:\n  count_a: {type: count, from: a}\n  count_b: {type: count, from: b}\n";
        for (number, (stream, ..)) in checks.iter().enumerate() {
            manifest += &format!("  out{number}: {{type: file, from: {stream}, path: out{number}.jsonl}}\n");
        }
        manifest += "blocks: {interval: 10ms}\nslo: {latency: 100ms}\ntuning: {limits: {threads: 3}}";
        run(scratch.manifest(&manifest), &[], redeploys);

        let mut sql = table("a", "a.jsonl", &A) + &table("b", "b.jsonl", &B) + LATENESS;
        for (number, (.., select)) in checks.iter().enumerate() {
            sql += &format!("SELECT {number} AS _check, * FROM ({select});");
        }
        let answers = query(&scratch, &sql);
        for (number, (stream, key, _)) in checks.iter().enumerate() {
            let expected = visible(answers.iter().filter(|row| row["_check"] == number).cloned().collect());
            assert!(!expected.is_empty(), "the data does not exercise `{stream}`");
            let rows = scratch.rows(&format!("out{number}.jsonl"));
            assert!(!key.is_empty() || rows.iter().all(|row| row.get("_deleted").is_none()));
            let found = visible(if key.is_empty() { rows } else { final_rows(&rows, key) });
            if let Some(difference) = difference(&found, &expected) {
                panic!("`{stream}` at parallelism {parallelism}: {difference}");
            }
        }
    }
}

fn visible(mut rows: Vec<Value>) -> Vec<Value> {
    rows.iter_mut()
        .filter_map(Value::as_object_mut)
        .for_each(|row| row.retain(|name, _| !name.starts_with('_')));
    rows
}

/// Runs to the end of the input, redeploying all the way if asked to.
#[track_caller]
fn run(manifest: impl AsRef<std::path::Path>, set: &[(&str, &str)], redeploys: bool) {
    let topology = start(manifest, set);
    let (mut handle, mut random) = (topology.handle(), ChaCha8Rng::seed_from_u64(0));
    let operators = handle.describe().operators;
    let mut redeploy = || {
        let mut next: Configuration = handle.configuration();
        for operator in &operators {
            next.parallelism
                .insert(operator.id.clone(), random.random_range(operator.bounds.min..=operator.bounds.max));
        }
        handle.apply(&next, "forced by a test").is_ok()
    };
    while redeploys && redeploy() {
        std::thread::sleep(Duration::from_millis(25));
    }
    let outcome = topology.wait();
    assert_eq!((outcome.failure, outcome.dead_letters), (None, 0));
    assert_eq!(outcome.redeploys.is_empty(), !redeploys);
}
