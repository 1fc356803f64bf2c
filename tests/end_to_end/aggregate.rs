//! The `aggregate` bolt.

use std::collections::BTreeMap;

use orientstream_datasets::Dataset;
use serde_json::{Value, json};

use crate::support::{counts, generate, json_lines, last_rows, parse_rows, transform};

const EVERY_FUNCTION: &str =
    "{rows: count(*), n: count(v), sum: sum(v), min: min(v), max: max(v), avg: avg(v)}";

fn by_k(compute: &str) -> String {
    format!("last: {{type: aggregate, from: in, group_by: [k], compute: {compute}, parallelism: 3}}")
}

#[test]
fn every_function_equals_an_independent_answer() {
    let logs = parse_rows(&generate(Dataset::Logs, 5, Some(50), 40_000));
    let input: Vec<Value> =
        logs.iter().map(|log| json!({"k": log["code"], "v": log["duration_ms"]})).collect();
    let mut groups = BTreeMap::<String, Vec<i64>>::new();
    input
        .iter()
        .for_each(|row| groups.entry(row["k"].to_string()).or_default().push(row["v"].as_i64().unwrap()));

    let found =
        last_rows(&transform("k: int64, v: int64", &by_k(EVERY_FUNCTION), json_lines(&input)).rows, &["k"]);
    assert!(found.keys().eq(groups.keys()));
    for (row, values) in found.values().zip(groups.values()) {
        let (n, sum) = (values.len(), values.iter().sum::<i64>());
        let (min, max, avg) = (values.iter().min(), values.iter().max(), sum as f64 / n as f64);
        assert_eq!(
            *row,
            json!({"k": row["k"], "rows": n, "n": n, "sum": sum, "min": min, "max": max, "avg": avg})
        );
    }
}

#[test]
fn null_values_are_skipped_and_null_is_a_key() {
    let input = [json!({"k": "", "v": -4}), json!({"k": ""}), json!({"v": null}), json!({"k": "", "v": -1})];
    let found =
        last_rows(&transform("k: string, v: int64", &by_k(EVERY_FUNCTION), json_lines(&input)).rows, &["k"]);
    assert_eq!(
        Vec::from_iter(found.into_values()),
        [
            json!({"k": "", "rows": 3, "n": 2, "sum": -5, "min": -4, "max": -1, "avg": -2.5}),
            json!({"k": null, "rows": 1, "n": 0, "sum": null, "min": null, "max": null, "avg": null}),
        ]
    );
}

#[test]
fn keys_of_several_fields_do_not_run_together() {
    let keys = [("ab", "c"), ("a", "bc"), ("abc", ""), ("ab", "c")];
    let bolt = "last: {type: aggregate, from: in, group_by: [a, b], compute: {n: count(*)}}";
    let rows =
        transform("a: string, b: string", bolt, json_lines(&keys.map(|(a, b)| json!({"a": a, "b": b})))).rows;
    assert_eq!(json!(counts(&rows, &["a", "b"], "n")), json!({"ab/c": 2, "a/bc": 1, "abc/": 1}));
}

#[test]
fn strings_and_floats_have_extremes() {
    let input =
        [("pear", 0.5), ("apple", -2.25), ("quince", 1.0)].map(|(s, f)| json!({"k": 1, "s": s, "f": f}));
    let bolt = by_k("{first: min(s), last: max(s), low: min(f), total: sum(f * 2)}");
    let rows = transform("k: int64, s: string, f: float64", &bolt, json_lines(&input)).rows;
    assert_eq!(
        rows.last(),
        Some(&json!({"k": 1, "first": "apple", "last": "quince", "low": -2.25, "total": -1.5}))
    );
}

#[test]
fn a_sum_that_overflows_is_a_dead_letter_and_never_wraps() {
    let input = [("big", i64::MAX), ("small", 1), ("big", i64::MAX), ("small", 2)];
    let input = json_lines(&input.map(|(k, v)| json!({"k": k, "v": v})));
    let result = transform("k: string, v: int64", &by_k("{sum: sum(v)}"), input);
    assert_eq!(last_rows(&result.rows, &["k"])["small"]["sum"], 3);
    assert_eq!(last_rows(&result.rows, &["k"]).len(), 1, "{:?}", result.rows);
    assert_eq!(result.dead_letters.len(), 1);
}

#[test]
fn an_argument_that_fails_costs_its_record_in_every_column() {
    let input = json_lines(&[5, 0, 2].map(|v| json!({"k": 1, "v": v})));
    let result = transform("k: int64, v: int64", &by_k("{n: count(*), sum: sum(10 / v)}"), input);
    assert_eq!(result.rows.last(), Some(&json!({"k": 1, "n": 2, "sum": 7})));
    assert_eq!(result.dead_lines(), [2]);
}
