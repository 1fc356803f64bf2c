//! Which edits leave the state of a bolt usable, and what is said of the others.

use orientstream_datasets::Dataset;

use super::{RUN, spouts, topology};
use crate::joins::write_inputs;
use crate::support::{Finished, Scratch, generate};

/// Text to replace, what replaces it, and the new value of the facet that then differs, if one does.
type Edit<'a> = (&'a str, &'a str, Option<&'a str>);

fn run(scratch: &Scratch, bolts: &str) -> Finished {
    scratch.manifest(&topology(&spouts("100000/s"), bolts, &["last"], "out", 2));
    scratch.run(&RUN)
}

/// Each edit is made to `bolts` by itself. A refused run leaves the state as it was.
#[track_caller]
fn check_in(scratch: &Scratch, bolts: &str, edits: &[Edit]) {
    write_inputs(scratch, 1);
    run(scratch, bolts).succeeds();
    let written = scratch.read("out-last");
    for (old, new, differs) in edits {
        assert!(bolts.contains(old), "there is no `{old}`");
        let Finished { code, stderr, .. } = run(scratch, &bolts.replace(old, new));
        let refused = code != 0 && stderr.contains("--drop-state");
        let as_expected = differs.map_or(code == 0, |facet| refused && stderr.contains(facet));
        assert!(as_expected, "with `{new}` for `{old}`, it ended with {code} and said:\n{stderr}");
        assert!(scratch.read("out-last") == written, "with `{new}` for `{old}`, it wrote more");
    }
}

#[track_caller]
fn check(bolts: &str, edits: &[Edit]) {
    check_in(&Scratch::new(), bolts, edits);
}

#[test]
fn of_a_join() {
    check(
        "j: {type: join, from: [a, b], on: k, where: x < y, within: [-4s, 9s]
         last: {type: select, from: j, fields: [id, n]",
        &[
            ("x < y", "x + 1 < y", None),
            ("9s", "9000ms", None),
            ("on: k", "on: [k, tag]", Some("k = k (int32), tag = tag (string)")),
            ("on: k", "on: k, kind: left", Some("left")),
            ("9s", "1m", Some("t from -4s to 1m after ts")),
            ("[id, n]", "[id], compute: {n: n + k}", Some("id (int64), k (int32), x (int64)")),
        ],
    );
    check(
        "j: {type: join, from: [a, b], on: k, kind: left, where: x < b_k
         last: {type: aggregate, from: j, compute: {rows: count(*)}",
        &[
            ("x < b_k", "x<b_k", None),
            ("x < b_k", "(x<r_k), prefix: r_", Some("source of updates")),
            ("x < b_k", "x <= b_k", Some("left_x <= right_k")),
        ],
    );
}

#[test]
fn of_a_top_n_and_a_deduplication() {
    check(
        "d: {type: deduplicate, from: a, by: [k, tag]
         t: {type: top_n, from: d, group_by: [tag], order_by: [x + 1 DESC], limit: 3, rank: place
         last: {type: filter, from: t, where: id > 0",
        &[
            ("x + 1 DESC", "(x+1) desc NULLS LAST", None),
            ("by: [k, tag]", "by: [k, tag], ttl: 1h", None),
            ("by: [k, tag]", "by: [k]", Some("k (int32)")),
            ("by: [k, tag]", "by: [k, tag], keep: last", Some("the last")),
            ("x + 1 DESC", "x + 2 DESC", Some("x + 2 (int64) DESC")),
            ("x + 1 DESC", "x + 1 DESC NULLS FIRST", Some("NULLS FIRST")),
            ("limit: 3", "limit: 4", Some("limit")),
            ("group_by: [tag]", "group_by: [k]", Some("k (int32)")),
        ],
    );
}

#[test]
fn of_over() {
    check(
        "o: {type: over, from: a, group_by: [k], order_by: ts, rows: 3, compute: {s: sum(x), m: min(x), p: lag(id)}
         last: {type: select, from: o, fields: [s, p]",
        &[
            ("s: sum(x), m: min(x)", "low: min(x), s: SUM(x) + 0", None),
            ("lag(id)", "'lag(id, 1, 0)'", None),
            ("lag(id)", "'lag(id, 2)'", Some("lag(id, 2) (int64)")),
            ("min(x)", "max(x)", Some("max(x)")),
            ("rows: 3", "rows: 4", Some("4 preceding rows")),
            ("order_by: ts, ", "", Some("o/sort")),
            ("[s, p]", "[s], compute: {p: p + length(tag)}", Some("tag (string)")),
        ],
    );
}

#[test]
fn of_queries() {
    check(
        "last: {type: sql, ttl: 1h, query: 'SELECT id, n FROM a JOIN b ON a.k = b.k WHERE x > 0'",
        &[
            ("ON a.k = b.k WHERE x > 0", "on (a.k=b.k) where x > 1", None),
            ("ttl: 1h", "ttl: 2h", None),
            ("a.k = b.k", "a.tag = b.tag", Some("last")),
            ("id, n", "id + x AS id, n", Some("id (int64), x (int64)")),
        ],
    );
    check(
        "last: {type: sql, query: 'SELECT id, lag(x) OVER (PARTITION BY k ORDER BY ts) AS p FROM a'",
        &[("lag(x) OVER", "LAG( x ) over", None), ("lag(x)", "lag(x, 2)", Some("last"))],
    );
    check(
        "last: {type: sql, query: 'SELECT id FROM a ORDER BY x LIMIT 3'",
        &[("ORDER BY x", "order by x asc", None), ("LIMIT 3", "LIMIT 4", Some("last"))],
    );
}

#[test]
fn of_a_table_that_an_updating_stream_is_joined_with() {
    let scratch = Scratch::new();
    scratch.write("one.csv", "k,name,note\n1,one,x\n2,two,x\n");
    scratch.write("other.csv", "k,name,note\n1,one,x\n2,deux,x\n");
    let table =
        "type: table_join, path: one.csv, format: csv, on: k, fields: {k: int32, name: string, note: string}";
    let top = "last: {type: top_n, from: named, order_by: [name], limit: 3";
    let sums = "sums: {type: aggregate, from: a, group_by: [k], compute: {total: sum(x)}";
    let bolts = format!("{sums}\nnamed: {{from: sums, {table}\n{top}");
    check_in(&scratch, &bolts, &[]);
    scratch.write("one.csv", "k,name,note\r\n2,two,x\r\n1,one,x\r\n");
    run(&scratch, &bolts).succeeds();
    scratch.write("one.csv", scratch.read("other.csv"));
    run(&scratch, &bolts).exits_with(2).says("2 rows with the checksum");

    // The top-N would be handed retractions of rows that they never got.
    let refused = scratch.run(&[&RUN[..], &["--drop-state", "named"]].concat());
    assert_ne!(refused.says("`last`").code, 0);

    std::fs::remove_dir_all(scratch.path("state")).unwrap();
    std::fs::remove_file(scratch.path("out-last")).unwrap();
    scratch.write("one.csv", "k,name,note\n1,one,x\n2,two,x\n");
    check_in(&scratch, &format!("named: {{from: a, {table}\n{top}"), &[("one.csv", "other.csv", None)]);
}

#[test]
fn of_map_match() {
    let (scratch, roads) = (Scratch::new(), generate(Dataset::Roads, 0, None, 1));
    scratch.write("roads.json", &roads);
    scratch.write("saved-again.json", format!("\u{feff}{}", roads.replace(',', ", ")));
    scratch
        .write("other.json", r#"{"geometry": {"type": "LineString", "coordinates": [[0, 0], [0, 0.01]]}}"#);
    check_in(
        &scratch,
        "m: {type: map_match, from: a, roads: roads.json, vehicle: k, latitude: x, longitude: x, time: ts
         last: {type: select, from: m, fields: [id, speed]",
        &[
            ("roads.json", "saved-again.json, max_lag: 1m", None),
            ("[id, speed]", "[speed], compute: {id: id * 2}", None),
            ("roads.json", "other.json", Some("1 roads with the checksum")),
            ("roads.json", "roads.json, radius: 60m", Some("60m")),
            ("vehicle: k", "vehicle: tag", Some("tag (string)")),
        ],
    );
}
