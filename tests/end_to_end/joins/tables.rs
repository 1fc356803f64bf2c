//! Joins with a table from a file.

use super::check_with;
use crate::support::{Scratch, pipeline};

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn tables_in_json_and_csv_are_joined() {
    let bolts = "
        many: {type: table_join, from: a, path: b.jsonl, format: json, fields: {n: int64, k: float64, y: float64}, on: k, kind: left, where: x = y
        named: {type: table_join, from: a, path: tags.csv, format: csv, fields: {tag: string, name: string}, on: tag
        sums: {type: aggregate, from: a, group_by: [k], compute: {last: max(tag)}
        updated: {type: table_join, from: sums, path: tags.csv, format: csv, fields: {tag: string, name: string}, on: {last: tag}";
    let tags = "(VALUES ('red', 'rot'), ('green', 'grün, hell')) tags(tag, name)";
    check_with(
        |scratch| _ = scratch.write("tags.csv", "Tag,Name\r\nred,rot\r\ngreen,\"grün, hell\"\r\n"),
        bolts,
        &[
            (
                "many",
                &[],
                "SELECT a.*, n, b.k::double AS table_k, y FROM a LEFT JOIN b ON a.k = b.k AND x = y",
            ),
            ("named", &[], &format!("FROM a JOIN {tags} USING (tag)")),
            (
                "updated",
                &["k"],
                &format!("FROM (SELECT k, max(tag) AS last FROM a GROUP BY k) JOIN {tags} ON last = tag"),
            ),
        ],
    );
}

#[test]
fn a_table_that_would_give_wrong_answers_stops_the_run() {
    let bolts = "sums: {type: aggregate, from: in, group_by: k, compute: {n: count(*)}}, \
                 last: {type: table_join, from: sums, path: t.jsonl, format: json, fields: {k: int64}, on: k}";
    let run = |table: Option<&str>| {
        let scratch = Scratch::new();
        scratch.write("in.jsonl", "{\"k\": 1}\n");
        table.map(|table| scratch.write("t.jsonl", table));
        scratch.run_manifest(&pipeline("k: int64", bolts), &[])
    };
    run(None).exits_with(2).says("t.jsonl: it is no file");
    run(Some("{\"k\": 1}\n{\"k\": \"one\"}\n")).exits_with(1).says("t.jsonl:2");
    run(Some("{\"k\": 1}\n{\"k\": 1}\n")).exits_with(1).says("several rows with one key");
    run(Some("")).succeeds();
}
