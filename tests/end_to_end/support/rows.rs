//! Reads results as their consumer would.

use std::collections::BTreeMap;

use serde_json::Value;

#[track_caller]
pub fn parse_rows(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in: {line}"));
    text.lines().map(parse).collect()
}

/// The answer of an updating result: each key's last row, less the deleted ones. A key is the values
/// of `key_fields` joined by `/`, with strings unquoted.
pub fn last_rows(rows: &[Value], key_fields: &[&str]) -> BTreeMap<String, Value> {
    let mut last = BTreeMap::new();
    for row in rows {
        let part = |field: &&str| row[field].as_str().map_or_else(|| row[field].to_string(), str::to_owned);
        last.insert(key_fields.iter().map(part).collect::<Vec<_>>().join("/"), row);
    }
    let kept = last.into_iter().filter(|(_, row)| row["_deleted"] != true);
    kept.map(|(key, row)| (key, row.clone())).collect()
}

/// The integer `field` of each key's last row.
#[track_caller]
pub fn counts(rows: &[Value], key_fields: &[&str], field: &str) -> BTreeMap<String, i64> {
    let count = |row: Value| row[field].as_i64().unwrap_or_else(|| panic!("no integer `{field}` in {row}"));
    last_rows(rows, key_fields).into_iter().map(|(key, row)| (key, count(row))).collect()
}

/// For comparing rows whose order is not promised.
pub fn sorted(mut rows: Vec<Value>) -> Vec<Value> {
    rows.sort_by_cached_key(Value::to_string);
    rows
}

/// A file's worth of JSON lines.
pub fn json_lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// The integer `field` of every row.
#[track_caller]
pub fn integers(rows: &[Value], field: &str) -> Vec<i64> {
    rows.iter().map(|row| row[field].as_i64().unwrap_or_else(|| panic!("no `{field}` in {row}"))).collect()
}

/// An answer to word count that owes nothing to the product.
pub fn count_words(text: &str) -> BTreeMap<String, i64> {
    let mut counts = BTreeMap::new();
    text.split_whitespace().for_each(|word| *counts.entry(word.to_owned()).or_default() += 1);
    counts
}

/// Shows the first differences, where `assert_eq!` would print both maps whole.
#[track_caller]
pub fn assert_same_counts(found: &BTreeMap<String, i64>, expected: &BTreeMap<String, i64>) {
    let keys = expected.keys().chain(found.keys().filter(|key| !expected.contains_key(*key)));
    let both = keys.map(|key| (key, found.get(key), expected.get(key)));
    let wrong: Vec<_> = both.filter(|(_, found, expected)| found != expected).collect();
    let first = &wrong[..wrong.len().min(10)];
    assert!(wrong.is_empty(), "{} keys differ; as (key, found, expected): {first:?}", wrong.len());
}
