//! The `filter` bolt.

use orientstream_datasets::Dataset;
use serde_json::{Value, json};

use crate::support::{generate, integers, json_lines, parse_rows, transform};

#[test]
fn it_keeps_what_an_independent_test_keeps() {
    let logs = generate(Dataset::Logs, 3, None, 10_000);
    let condition =
        "severity IN ('error', 'warning') AND code BETWEEN 102 AND 150 OR message LIKE '%items%7'";
    let keeps = |log: &Value| {
        let [severity, message] = ["severity", "message"].map(|field| log[field].as_str().unwrap());
        ["error", "warning"].contains(&severity) && (102..=150).contains(&log["code"].as_i64().unwrap())
            || message.contains("items") && message.ends_with('7')
    };
    let kept = parse_rows(&logs).into_iter().filter(keeps);
    let expected: Vec<Value> = kept
        .map(|it| json!({"severity": it["severity"], "code": it["code"], "message": it["message"]}))
        .collect();
    let bolt = format!(r#"last: {{type: filter, from: in, where: "{condition}", parallelism: 3}}"#);
    let rows = transform("severity: string, code: int64, message: string", &bolt, logs).rows;
    assert!(expected.len() > 1000 && rows == expected, "{} rows for {}", rows.len(), expected.len());
}

#[test]
fn a_null_condition_rejects() {
    let input = json_lines(&[json!({"id": 1, "n": 5}), json!({"id": 2}), json!({"id": 3, "n": 0})]);
    let ids = |bolts| integers(&transform("id: int64, n: int64", bolts, &input).rows, "id");
    assert_eq!(ids("last: {type: filter, from: in, where: n > 1}"), [1]);
    assert_eq!(ids("last: {type: filter, from: in, where: NOT n > 1}"), [3]);
    assert_eq!(ids("last: {type: filter, from: in, where: n IS NULL}"), [2]);
    let rejected =
        "f: {type: filter, from: in, where: n > 1}, last: {type: select, from: f.rejected, fields: [id]}";
    assert_eq!(ids(rejected), [2, 3]);
}

#[test]
fn a_condition_that_fails_costs_only_its_record() {
    let input = json_lines(&[5, 0, 50, 2].map(|n| json!({"n": n})));
    let result = transform("n: int64", "last: {type: filter, from: in, where: 10 / n > 0}", input);
    assert_eq!((integers(&result.rows, "n"), result.dead_lines()), (vec![5, 2], vec![2]));
}
