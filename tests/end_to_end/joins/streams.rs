//! Joins of two streams.

use orientstream_datasets::Dataset;
use serde_json::json;

use super::{check, run};
use crate::support::duckdb::{assert_same_rows, final_rows, query, table};
use crate::support::{Scratch, generate_scaled, parse_rows};

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn whole_history_joins_keep_duplicates_and_never_match_null() {
    let bolts = "
        inner: {type: join, from: [a, b], on: [k, tag], where: x < y
        left: {type: join, from: [a, b], on: [k, tag], kind: left, where: x < y
        few: {type: select, from: a, fields: [tag, x]
        coerced: {type: join, from: [few, b], on: {x: y, tag: tag}, kind: left, prefix: r_
        counted: {type: aggregate, from: left, group_by: [tag], compute: {rows: count(*), matched: count(n)}";
    let joined = "SELECT a.*, n, b.k AS b_k, y, t FROM a JOIN b ON a.k = b.k AND a.tag = b.tag AND x < y";
    let left = joined.replace("JOIN", "LEFT JOIN");
    check(
        bolts,
        &[
            ("inner", &[], joined),
            ("left", &["_left_row", "_right_row"], &left),
            (
                "coerced",
                &["_left_row", "_right_row"],
                "SELECT a.tag, x, n AS r_n, b.k AS r_k, b.tag AS r_tag, y AS r_y, t AS r_t
                 FROM a LEFT JOIN b ON x = y AND a.tag = b.tag",
            ),
            (
                "counted",
                &["tag"],
                &format!("SELECT tag, count(*) AS rows, count(n) AS matched FROM ({left}) GROUP BY tag"),
            ),
        ],
    );
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn updating_inputs_take_their_pairs_back() {
    let bolts = "
        sa: {type: aggregate, from: a, group_by: [k], compute: {c: count(*)}
        sb: {type: aggregate, from: b, group_by: [k], compute: {d: count(*)}
        by_key: {type: join, from: [a, sb], on: k, kind: left, where: d % 2 = 0
        by_result: {type: join, from: [sa, sb], on: {c: d}, kind: left
        with_rows: {type: join, from: [sa, b], on: {c: k}
        again: {type: join, from: [by_result, a], on: {sb_k: id}, kind: left, prefix: a_
        total: {type: aggregate, from: again, group_by: [k], compute: {ids: sum(a_id), rows: count(*)}";
    let with = |select: &str| {
        format!(
            "WITH sa AS (SELECT k, count(*) AS c FROM a GROUP BY k), sb AS (SELECT k, count(*) AS d FROM b GROUP BY k),
             by_result AS (SELECT sa.*, sb.k AS sb_k, d FROM sa LEFT JOIN sb ON c = d) {select}"
        )
    };
    check(
        bolts,
        &[
            (
                "by_key",
                &["_left_row"],
                &with("SELECT a.*, sb.k AS sb_k, d FROM a LEFT JOIN sb ON a.k = sb.k AND d % 2 = 0"),
            ),
            ("by_result", &["k", "c", "sb_k"], &with("FROM by_result")),
            (
                "with_rows",
                &["k", "c", "_right_row"],
                &with("SELECT sa.*, n, b.k AS b_k, tag, y, t FROM sa JOIN b ON c = b.k"),
            ),
            (
                "total",
                &["k"],
                &with(
                    "SELECT r.k, sum(id) AS ids, count(*) AS rows FROM by_result r LEFT JOIN a ON sb_k = id GROUP BY r.k",
                ),
            ),
        ],
    );
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn interval_joins_are_append_only_and_set_late_records_aside() {
    let bolts = "
        around: {type: join, from: [a, b], on: k, within: [-4s, 9s], kind: left, where: x <> y
        before: {type: join, from: [a, b], on: tag, within: [-6s, -2s], kind: left
        after: {type: join, from: [a, b], on: k, within: [3s, 20s]
        per_left: {type: window, from: around, size: 10s, compute: {rows: count(*)}
        per_right: {type: window, from: after, field: t, size: 10s, compute: {rows: count(*)}";
    let join = |kind: &str, on: &str, lower: i32, upper: i32| {
        format!(
            "FROM a_timely a {kind} JOIN b_timely b ON {on} AND epoch(t) - epoch(ts) BETWEEN {lower} AND {upper}"
        )
    };
    let (around, after) = (join("LEFT", "a.k = b.k AND x <> y", -4, 9), join("", "a.k = b.k", 3, 20));
    let windows = |time: &str, from: &str| {
        format!(
            "SELECT time_bucket(INTERVAL 10 SECOND, {time}) AS window_start, window_start + INTERVAL 10 SECOND AS
             window_end, window_end - INTERVAL 1 MICROSECOND AS window_time, count(*) AS rows {from} GROUP BY 1"
        )
    };
    let all = "SELECT a.*, n, b.k AS b_k, b.tag AS b_tag, y, t";
    check(
        bolts,
        &[
            ("around", &[], &format!("{all} {around}")),
            ("after", &[], &format!("{all} {after}")),
            (
                "before",
                &[],
                &format!("SELECT a.*, n, b.k AS b_k, y, t {}", join("LEFT", "a.tag = b.tag", -6, -2)),
            ),
            ("before.late", &[], "FROM a_late UNION ALL BY NAME SELECT n, k AS b_k, tag, y, t FROM b_late"),
            ("per_left", &[], &windows("ts", &around)),
            ("per_right", &[], &windows("t", &after)),
        ],
    );
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn rows_of_the_same_closed_window_are_joined() {
    let bolts = "
        wa: {type: window, from: a, size: 20s, group_by: [k], compute: {c: count(*)}
        wb: {type: window, from: b, size: 20s, group_by: [k], compute: {d: count(*)}
        most: {type: window, from: wa, size: 20s, compute: {most: max(c)}
        both: {type: join, from: [wa, wb], on: k, within: window, kind: left
        hottest: {type: join, from: [wa, most], within: window, where: c >= most
        first: {type: top_n, from: both, group_by: [window_end], order_by: [d DESC, k], limit: 2";
    let window = |table: &str, id: &str, time: &str, count: &str| {
        format!(
            "SELECT window_start, window_start + INTERVAL 20 SECOND AS window_end,
                    window_end - INTERVAL 1 MICROSECOND AS window_time, k, count(*) AS {count}
             FROM (SELECT *, time_bucket(INTERVAL 20 SECOND, {time}) AS window_start FROM {table}
                   QUALIFY max({time}) OVER (ORDER BY {id}) < window_start + INTERVAL 25 SECOND)
             GROUP BY window_start, k"
        )
    };
    let (wa, wb) = (window("a", "id", "ts", "c"), window("b", "n", "t", "d"));
    let both = format!(
        "SELECT wa.*, wb.k AS wb_k, d FROM ({wa}) wa LEFT JOIN ({wb}) wb ON wa.k = wb.k AND wa.window_end = wb.window_end"
    );
    let first = "row_number() OVER (PARTITION BY window_end ORDER BY d DESC, k) <= 2";
    check(
        bolts,
        &[
            ("both", &[], &both),
            (
                "hottest",
                &[],
                &format!(
                    "SELECT *, max(c) OVER (PARTITION BY window_end) AS most FROM ({wa}) QUALIFY c = most"
                ),
            ),
            ("first", &[], &format!("FROM ({both}) QUALIFY {first}")),
        ],
    );
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn tpch_q3_equals_duckdb_with_and_without_redeploys() {
    let (scratch, mut sql) = (Scratch::new(), String::new());
    let mut set = Vec::new();
    for (name, dataset) in
        [("customer", Dataset::Customer), ("orders", Dataset::Orders), ("lineitem", Dataset::Lineitem)]
    {
        let file = format!("{name}.jsonl");
        set.push((name, scratch.write(&file, generate_scaled(dataset, 0.002)).display().to_string()));
        sql += &table(name, &file, dataset.fields().unwrap());
    }
    sql +=
        "SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
            FROM customer JOIN orders ON c_custkey = o_custkey JOIN lineitem ON l_orderkey = o_orderkey
            WHERE c_mktsegment = 'BUILDING' AND o_orderdate < '1995-03-15' AND l_shipdate > '1995-03-15'
            GROUP BY ALL ORDER BY revenue DESC, o_orderdate LIMIT 10";
    let expected = query(&scratch, &sql);
    assert_eq!(expected.len(), 10);
    for redeploys in [false, true] {
        let output = format!("{redeploys}.jsonl");
        let path = scratch.path(&output).display().to_string();
        let set: Vec<_> =
            set.iter().map(|(name, path)| (*name, path.as_str())).chain([("output", &*path)]).collect();
        run(concat!(env!("CARGO_MANIFEST_DIR"), "/topologies/tpch-q3.yaml"), &set, redeploys);
        assert_same_rows(&final_rows(&scratch.rows(&output), &["l_orderkey"]), &expected);
    }
}

#[test]
fn a_pair_whose_condition_fails_is_a_dead_letter_and_no_match() {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", r#"{"k": 1, "x": 6, "list": [1, null]}"#);
    scratch.write("b.jsonl", "{\"k\": 1, \"y\": 0}\n{\"k\": 1, \"y\": 2}\n");
    let manifest = "
spouts:
  a: {type: file, path: a.jsonl, format: json, fields: {k: int64, x: int64, list: [int64]}}
  b: {type: file, path: b.jsonl, format: json, fields: {k: int64, y: int64}}
bolts: {j: {type: join, from: [a, b], on: k, where: x / y = 3}}
sinks:
  out: {type: file, from: j, path: '-'}
  bad: {type: file, from: j.errors, path: bad.jsonl}";
    let rows = parse_rows(&scratch.run_manifest(manifest, &[]).succeeds().stdout);
    assert_eq!(rows, [json!({"k": 1, "x": 6, "list": [1, null], "y": 2})]);
    let letters = scratch.rows("bad.jsonl");
    assert_eq!(letters.len(), 1);
    assert!(letters[0]["record"].as_str().unwrap().contains(r#""y":0"#), "{letters:?}");
}
