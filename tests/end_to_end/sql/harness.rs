//! Runs queries as bolts and in DuckDB, and compares the answers.

use std::path::Path;
use std::time::Duration;

use orientstream_components::{Options, load};
use orientstream_runtime::Topology;
use orientstream_spec::Tunable;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::in_process::start;
use crate::support::{Scratch, duckdb, json_lines};

type Fields = &'static [(&'static str, &'static str)];

/// Ids follow the order of arrival. Times are distinct, and up to two seconds out of order.
const TABLES: [(&str, usize, Fields); 3] = [
    (
        "sales",
        600,
        &[
            ("id", "int64"),
            ("ts", "timestamp"),
            ("shop", "string"),
            ("buyer", "int64"),
            ("units", "int32"),
            ("amount", "decimal(12, 2)"),
        ],
    ),
    ("visits", 400, &[("id", "int64"), ("ts", "timestamp"), ("buyer", "int32"), ("page", "string")]),
    ("buyers", 25, &[("id", "int64"), ("ts", "timestamp"), ("buyer", "int64"), ("Region", "string")]),
];

fn rows(count: usize, random: &mut ChaCha8Rng) -> Vec<Value> {
    let row = |id: usize| {
        let millis = id * 120_000 / count + random.random_range(0..2000);
        let mut pick = |most: u32| random.random_ratio(19, 20).then(|| random.random_range(0..most));
        json!({
            "id": id,
            "ts": format!("2026-03-01T10:{:02}:{:02}.{:03}{id:03}Z", millis / 60_000, millis / 1000 % 60, millis % 1000),
            "shop": pick(6).map(|shop| format!("shop {shop}")),
            "buyer": pick(30),
            "units": pick(9),
            "amount": pick(100_000).map(|cents| f64::from(cents) / 100.0),
            "page": pick(4).map(|page| format!("/page/{page}")),
            "Region": pick(3).map(|region| format!("region {region}")),
        })
    };
    (0..count).map(row).collect()
}

/// Each query as a bolt `qN` with a sink `outN`. `spout` and `bolt` give further keys.
pub fn manifest(queries: &[&str], spout: impl Fn(usize) -> String, bolt: &str) -> String {
    let mut text =
        "tuning: {mode: off, limits: {threads: 4}}\nblocks: {interval: 20ms}\nspouts:\n".to_owned();
    for (name, count, fields) in TABLES {
        let fields: Vec<String> = fields.iter().map(|(name, kind)| format!("{name}: '{kind}'")).collect();
        text += &format!(
            "  {name}: {{type: file, path: {name}.jsonl, format: json, fields: {{{}}}, \
             event_time: {{field: ts, max_delay: 3s}}, {}}}\n",
            fields.join(", "),
            spout(count)
        );
    }
    text += "bolts:\n";
    for (index, query) in queries.iter().enumerate() {
        text += &format!("  q{index}:\n    type: sql\n    {bolt}\n    query: |\n      {query}\n");
    }
    text += "sinks:\n";
    for index in 0..queries.len() {
        text += &format!(
            "  out{index}: {{type: file, from: q{index}, path: out{index}.jsonl, if_exists: replace}}\n"
        );
    }
    text
}

/// The operators that `explain` shows.
#[track_caller]
pub fn operators(manifest: &Path) -> Vec<Value> {
    let loaded = load(manifest, &Options { check_only: true, ..Options::default() });
    let explanation = loaded.unwrap_or_else(|rejected| panic!("{rejected}")).explanation;
    serde_json::to_value(explanation).unwrap()["operators"].as_array().unwrap().clone()
}

/// What the rows that `sink` wrote come to, without key fields that `expected` does not have.
pub fn answer(operators: &[Value], sink: &str, rows: Vec<Value>, expected: &[Value]) -> Vec<Value> {
    let named = |id: &Value| operators.iter().find(|operator| operator["id"] == *id).unwrap();
    let Some(key) = named(&named(&sink.into())["inputs"][0]["from"])["key"].as_array() else { return rows };
    let key: Vec<&str> = key.iter().map(|field| field.as_str().unwrap()).collect();
    let mut rows = duckdb::final_rows(&rows, &key);
    for row in rows.iter_mut().filter_map(Value::as_object_mut) {
        row.retain(|name, _| expected[0].get(name).is_some() || !key.contains(&name.as_str()));
    }
    rows
}

/// Redeploys at random until the input ends, and returns how often it did.
pub fn finish_with_redeploys(topology: Topology, pause: Duration) -> usize {
    let (mut handle, mut random) = (topology.handle(), ChaCha8Rng::seed_from_u64(3));
    let description = handle.describe();
    let redeploy = || {
        let mut next = handle.configuration();
        next.threads = random.random_range(1..=description.limits.threads);
        for operator in &description.operators {
            let executors = random.random_range(operator.bounds.min..=operator.bounds.max);
            next.parallelism.insert(operator.id.clone(), executors);
        }
        handle.apply(&next, "forced by a test").ok().map(|_| std::thread::sleep(pause))
    };
    let redeploys = std::iter::from_fn(redeploy).count();
    finish(topology);
    redeploys
}

pub fn finish(topology: Topology) {
    let outcome = topology.wait();
    assert_eq!((outcome.failure, outcome.dead_letters, outcome.late_records), (None, 0, 0));
}

/// A window function in plain SQL, from the text of its arguments.
fn windows_for_duckdb(function: &str, arguments: &str) -> String {
    let (table, rest) = arguments.trim_start_matches("TABLE ").split_once(", DESCRIPTOR(").unwrap();
    let (time, lengths) = rest.split_once("), ").unwrap();
    let (slide, size) = lengths.split_once(", ").unwrap_or((lengths, lengths));
    let (table, keys) = table.split_once(" PARTITION BY ").unwrap_or((table, "true"));
    let bounds = if function == "SESSION" {
        format!(
            "SELECT * EXCLUDE (opens, session), min({time}) OVER s AS window_start, max({time}) OVER s + {size} AS window_end \
             FROM (SELECT *, sum(opens::INT) OVER (PARTITION BY {keys} ORDER BY {time}) AS session \
             FROM (SELECT *, coalesce({time} - lag({time}) OVER (PARTITION BY {keys} ORDER BY {time}) >= {size}, true) AS opens \
             FROM {table})) WINDOW s AS (PARTITION BY {keys}, session)"
        )
    } else {
        format!(
            "SELECT * EXCLUDE (back), time_bucket({slide}, {time}, TIMESTAMP '1970-01-01') - back * {slide} AS window_start, \
             window_start + {size} AS window_end FROM {table}, range(20) AS steps(back) WHERE {time} < window_end"
        )
    };
    format!("(SELECT *, window_end - INTERVAL 1 MICROSECOND AS window_time FROM ({bounds}))")
}

/// DuckDB has no window functions of this kind, and no clock but the order of ids.
pub fn for_duckdb(query: &str) -> String {
    let mut query = query.replace("PROCTIME()", "id");
    while let Some(start) = query.rfind("TABLE(") {
        let mut depth = 0;
        let mut closes = |letter: char| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            letter == ')' && depth == 0
        };
        let end = start + query[start..].chars().position(&mut closes).unwrap();
        let (function, arguments) = query[start + "TABLE(".len()..end - 1].split_once('(').unwrap();
        let plain = windows_for_duckdb(function, arguments);
        query.replace_range(start..=end, &plain);
    }
    query
}

/// Each line is a query. They must equal DuckDB's answers with one executor, with three, and through
/// redeploys. `updating` is whether each result is, so that a window that never closes is noticed.
#[track_caller]
pub fn check(updating: bool, queries: &str) {
    let queries: Vec<&str> = queries.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let (scratch, mut random, mut script) = (Scratch::new(), ChaCha8Rng::seed_from_u64(1), String::new());
    for (name, count, fields) in TABLES {
        scratch.write(&format!("{name}.jsonl"), json_lines(&rows(count, &mut random)));
        script += &duckdb::table(name, &format!("{name}.jsonl"), fields);
    }
    for (index, query) in queries.iter().enumerate() {
        script += &format!("SELECT {index} AS starts_answer; {};\n", for_duckdb(query));
    }
    let answers = duckdb::query(&scratch, &script);
    let expected: Vec<&[Value]> = answers.split(|row| row.get("starts_answer").is_some()).skip(1).collect();

    for parallelism in ["1", "3", "{max: 4}"] {
        let tuned = parallelism.starts_with('{');
        let pace = |count| if tuned { format!("rate: {count}/s") } else { String::new() };
        let path = scratch.manifest(&manifest(&queries, pace, &format!("parallelism: {parallelism}")));
        let (operators, topology) = (operators(&path), start(&path, &[]));
        match tuned {
            true => assert!(finish_with_redeploys(topology, Duration::from_millis(50)) > 0),
            false => finish(topology),
        }
        let mut faults = String::new();
        for (index, (query, expected)) in queries.iter().zip(&expected).enumerate() {
            assert!(!expected.is_empty(), "there is nothing to compare for {query}");
            let last = operators.iter().rfind(|operator| operator["component"] == format!("q{index}"));
            if last.unwrap()["key"].is_array() != updating {
                faults += &format!("\n\n{query}\nis {}updating", if updating { "not " } else { "" });
            }
            let sink = format!("out{index}");
            let found = answer(&operators, &sink, scratch.rows(&format!("{sink}.jsonl")), expected);
            faults.extend(duckdb::difference(&found, expected).map(|it| format!("\n\n{query}\n{it}")));
        }
        assert!(faults.is_empty(), "at parallelism {parallelism}:{faults}");
    }
}
