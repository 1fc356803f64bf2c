//! Top-N, deduplication and `over`.

use serde_json::json;

use super::check;
use crate::support::{integers, json_lines, transform};

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn top_n_breaks_ties_by_the_fields_in_order() {
    let bolts = "
        overall: {type: top_n, from: a, order_by: [x DESC NULLS FIRST, tag], limit: 70, rank: place
        few: {type: select, from: b, fields: [tag, y]
        repeats: {type: top_n, from: few, group_by: [tag], order_by: ['abs(y) asc'], limit: 9
        sums: {type: aggregate, from: a, group_by: [k, tag], compute: {total: sum(x)}
        best: {type: top_n, from: sums, order_by: [total desc], limit: 10
        ranked: {type: top_n, from: sums, group_by: [tag], order_by: [total NULLS FIRST], limit: 4, rank: place
        moving: {type: top_n, from: sums, group_by: [total], order_by: [k DESC], limit: 2
        of_best: {type: aggregate, from: best, group_by: [tag], compute: {rows: count(*), low: min(total)}";
    let sums = "(SELECT k, tag, sum(x) AS total FROM a GROUP BY ALL)";
    let best = format!("FROM {sums} ORDER BY total DESC, k, tag LIMIT 10");
    check(
        bolts,
        &[
            (
                "overall",
                &["place"],
                "SELECT *, row_number() OVER (ORDER BY x DESC NULLS FIRST, tag, id) AS place FROM a QUALIFY place <= 70",
            ),
            (
                "repeats",
                &["tag", "_rank"],
                "SELECT tag, y FROM b QUALIFY row_number() OVER (PARTITION BY tag ORDER BY abs(y), y) <= 9",
            ),
            ("best", &["k", "tag"], &best),
            (
                "ranked",
                &["tag", "place"],
                &format!(
                    "SELECT *, row_number() OVER (PARTITION BY tag ORDER BY total NULLS FIRST, k) AS place
                     FROM {sums} QUALIFY place <= 4"
                ),
            ),
            (
                "moving",
                &["total", "k", "tag"],
                &format!(
                    "FROM {sums} QUALIFY row_number() OVER (PARTITION BY total ORDER BY k DESC, tag) <= 2"
                ),
            ),
            (
                "of_best",
                &["tag"],
                &format!("SELECT tag, count(*) AS rows, min(total) AS low FROM ({best}) GROUP BY tag"),
            ),
        ],
    );
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn deduplication_keeps_the_first_or_the_last() {
    let bolts = "
        first: {type: deduplicate, from: a, by: [k, tag]
        last: {type: deduplicate, from: a, by: [k], keep: last, ttl: 1h
        few: {type: select, from: b, fields: [tag, y]
        distinct: {type: deduplicate, from: few
        sums: {type: aggregate, from: last, group_by: [tag], compute: {total: sum(x)}";
    let last = "FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) = 1";
    check(
        bolts,
        &[
            ("first", &[], "FROM a QUALIFY row_number() OVER (PARTITION BY k, tag ORDER BY id) = 1"),
            ("last", &["k"], last),
            ("distinct", &[], "SELECT DISTINCT tag, y FROM b"),
            ("sums", &["tag"], &format!("SELECT tag, sum(x) AS total FROM ({last}) GROUP BY tag")),
        ],
    );
}

#[test]
#[ignore = "needs DuckDB: run cargo xtask test"]
fn over_equals_window_functions() {
    let folds = "s: sum(x), c: count(*), m: avg(x), low: min(x), word: max(tag)";
    let lags = "i: row_number(), p: lag(tag), q: 'lag(x + 1, 3, -id)'";
    let bolts = format!(
        "all: {{type: over, from: a, group_by: [k], compute: {{{folds}, {lags}}}
         rows: {{type: over, from: a, group_by: [tag], rows: 7, compute: {{{folds}, d: count(DISTINCT x)}}
         one: {{type: over, from: a, rows: 0, compute: {{{folds}}}
         sorted: {{type: over, from: a, group_by: [tag], order_by: ts, rows: 3, compute: {{{folds}, {lags}}}
         range: {{type: over, from: a, group_by: [tag], order_by: ts, range: 6s, compute: {{{folds}}}
         sparse: {{type: over, from: a, group_by: [k], order_by: ts, range: 10s, compute: {{{folds}}}"
    );
    let lags = ", row_number() OVER w AS i, lag(tag) OVER w AS p, lag(x + 1, 3, -id) OVER w AS q";
    let select = |more: &str, table: &str, window: &str| {
        format!(
            "SELECT *, sum(x) OVER w AS s, count(*) OVER w AS c, avg(x) OVER w AS m, min(x) OVER w AS low,
             max(tag) OVER w AS word {more} FROM {table} WINDOW w AS ({window} PRECEDING)"
        )
    };
    check(
        &bolts,
        &[
            ("all", &[], &select(lags, "a", "PARTITION BY k ORDER BY id ROWS UNBOUNDED")),
            (
                "rows",
                &[],
                &select(", count(DISTINCT x) OVER w AS d", "a", "PARTITION BY tag ORDER BY id ROWS 7"),
            ),
            ("one", &[], &select("", "a", "ORDER BY id ROWS 0")),
            ("sorted", &[], &select(lags, "a_timely", "PARTITION BY tag ORDER BY ts, id ROWS 3")),
            ("sorted.late", &[], "FROM a_late"),
            ("range", &[], &select("", "a_timely", "PARTITION BY tag ORDER BY ts RANGE INTERVAL 6 SECOND")),
            ("sparse", &[], &select("", "a_timely", "PARTITION BY k ORDER BY ts RANGE INTERVAL 10 SECOND")),
        ],
    );
}

#[test]
fn a_float_that_has_left_the_frame_leaves_no_trace() {
    let input = json_lines(&[1e300, 1.0, 2.0, 3.0].map(|x| json!({"x": x})));
    let rows =
        transform("x: float64", "last: {type: over, from: in, rows: 1, compute: {s: sum(x)}}", input).rows;
    assert_eq!(
        rows.iter().map(|row| row["s"].as_f64().unwrap()).collect::<Vec<_>>(),
        [1e300, 1e300, 3.0, 5.0]
    );
}

#[test]
fn a_sum_that_overflows_costs_only_its_row() {
    let input = json_lines(&[i64::MAX, 1, 2].map(|x| json!({"x": x})));
    let result = transform("x: int64", "last: {type: over, from: in, rows: 1, compute: {s: sum(x)}}", input);
    assert_eq!((integers(&result.rows, "s"), result.dead_lines()), (vec![i64::MAX, 3], vec![2]));
}
