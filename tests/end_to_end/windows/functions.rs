//! The aggregates beyond the plain five, running and windowed.

use orientstream_datasets::Dataset;
use serde_json::{Value, json};

use super::EPOCH_MS;
use crate::support::duckdb::{assert_same_rows, final_rows, query, table};
use crate::support::{Scratch, generate, json_lines, pipeline, transform};

const EXACT: [&str; 11] = [
    "count(DISTINCT v) FILTER (WHERE v > 2)",
    "sum(DISTINCT v)",
    "avg(DISTINCT v)",
    "sum(DISTINCT CAST(v AS DECIMAL(12, 2)))",
    "stddev(v + 1000000)",
    "stddev_pop(v)",
    "var_samp(v)",
    "var_pop(v)",
    "bool_and(v > 0)",
    "bool_or(v > 11)",
    "min(CAST(v AS VARCHAR))",
];

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn running_aggregates_equal_duckdb_over_records_and_over_updates() {
    let record = |n: i64| json!({"k": n.isqrt(), "part": n % 3, "v": (n % 7 != 1).then_some(n * n % 13)});
    let scratch = Scratch::new();
    scratch.write("in.jsonl", json_lines(&(0..400).map(record).collect::<Vec<_>>()));
    let load = table("input", "in.jsonl", &[("k", "int64"), ("part", "int64"), ("v", "int64")]);
    let compute: String = (0..).zip(EXACT).map(|(at, sql)| format!("r{at}: '{sql}', ")).collect();
    let select: String = (0..).zip(EXACT).map(|(at, sql)| format!(", {sql} AS r{at}")).collect();
    let sums = "sums: {type: aggregate, from: in, group_by: [k, part], compute: {v: sum(v)}, tick: 1ms},";
    let summed = "(SELECT k, sum(v) AS v FROM input GROUP BY k, part)";
    for (before, from, source) in [("", "in", "input"), (sums, "sums", summed)] {
        let bolts = format!(
            "{before} last: {{type: aggregate, from: {from}, group_by: [k], compute: {{{compute}}}}}"
        );
        let paced =
            pipeline("k: int64, part: int64, v: int64", &bolts).replace("json,", "json, rate: 2000/s,");
        scratch.run_manifest(&format!("{paced}\nblocks: {{interval: 1ms}}"), &["--overwrite"]).succeeds();
        let expected = query(&scratch, &format!("{load}SELECT k {select} FROM {source} GROUP BY k"));
        assert_same_rows(&final_rows(&scratch.rows("out.jsonl"), &["k"]), &expected);
    }
}

const APPROXIMATE: &str = "compute: {least: min(v), most: max(v), median: approx_median(v), \
    p90: 'approx_percentile_cont(v, 0.9)', p20: 'approx_percentile_cont(0.2) WITHIN GROUP (ORDER BY v)', \
    p75: 'approx_percentile_cont(0.25) WITHIN GROUP (ORDER BY v DESC)', values: approx_distinct(v)}";

/// For a row over every whole number from its `least` to its `most`.
#[track_caller]
fn assert_close(row: &Value) {
    let [least, most] = ["least", "most"].map(|name| row[name].as_f64().unwrap());
    for (name, fraction) in [("median", 0.5), ("p90", 0.9), ("p20", 0.2), ("p75", 0.75)] {
        let exact = least + fraction * (most - least);
        assert!((row[name].as_f64().unwrap() - exact).abs() <= 0.01 * exact.abs() + 0.01, "{name} in {row}");
    }
    assert!((row["values"].as_f64().unwrap() / (most - least + 1.0) - 1.0).abs() < 0.04, "{row}");
}

#[test]
fn approximate_aggregates_are_close_running_and_sliding() {
    let records: Vec<_> = (0..6000)
        .map(|n| json!({"t": EPOCH_MS + n, "v": n - 1000}))
        .chain([json!({"t": EPOCH_MS + 5999})])
        .collect();
    let running = format!("last: {{type: aggregate, from: in, {APPROXIMATE}}}");
    assert_close(transform("v: int64", &running, json_lines(&records)).rows.last().unwrap());

    let sliding = format!(
        "timed: {{type: event_time, from: in, field: t}},
         last: {{type: window, from: timed, size: 3s, slide: 500ms, {APPROXIMATE}}}"
    );
    let rows = transform("t: timestamp, v: int64", &sliding, json_lines(&records)).rows;
    assert_eq!(rows.len(), 17);
    rows.iter().for_each(assert_close);
}

#[test]
fn a_percentile_needs_a_constant_fraction() {
    for fraction in ["v", "1.5", "NULL"] {
        let bolt = format!(
            "last: {{type: aggregate, from: in, compute: {{p: 'approx_percentile_cont(v, {fraction})'}}}}"
        );
        let scratch = Scratch::new();
        scratch.manifest(&pipeline("v: float64", &bolt));
        scratch.run(&["validate", "m.yaml"]).exits_with(2).says("must be a constant from 0 to 1");
    }
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn the_windowed_word_count_equals_duckdb() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", generate(Dataset::TimedSentences, 3, Some(200), 3000));
    let manifest = format!("{}/topologies/word-count-windowed.yaml", env!("CARGO_MANIFEST_DIR"));
    scratch.run(&["run", &manifest, "--set", "input=in.jsonl", "--set", "output=out.jsonl"]).succeeds();
    let load = table("input", "in.jsonl", Dataset::TimedSentences.fields().unwrap());
    let select = "SELECT time_bucket(INTERVAL 2 SECOND, time) - to_seconds(2 * back) AS window_start,
          window_start + INTERVAL 10 SECOND AS window_end, window_end - INTERVAL 1 MICROSECOND AS window_time,
          word, count(*) AS count
        FROM (SELECT time, unnest(string_split(line, ' ')) AS word FROM input), range(5) r(back) GROUP BY ALL";
    assert_same_rows(&scratch.rows("out.jsonl"), &query(&scratch, &format!("{load}{select}")));
}
