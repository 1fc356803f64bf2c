//! Which edits of a manifest resume its aggregates and windows.

use serde_json::{Value, json};

use super::{RESUMING, append};
use crate::support::{Scratch, json_lines};
use crate::windows::EPOCH_MS;

const AGGREGATE: &str =
    "{type: aggregate, from: events, group_by: [k], compute: {n: count(*), total: sum(v + 1)}}";
const WINDOW: &str =
    "{type: window, from: events, size: 2s, group_by: [k], compute: {n: count(*), total: sum(v + 1)}}";
const QUERY: &str =
    "{type: sql, query: \"SELECT k, count(*) AS n, sum(v + 1) AS total FROM events GROUP BY k\"}";
const WINDOW_QUERY: &str = "{type: sql, query: \"SELECT k, count(*) AS n, sum(v + 1) AS total \
                            FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(t), INTERVAL '2' SECOND)) \
                            GROUP BY window_start, window_end, k\"}";

fn manifest(bolt: &str) -> String {
    format!(
        "tuning: {{mode: off, limits: {{threads: 2}}}}
spouts:
  events:
    type: file
    path: in.jsonl
    follow: true
    format: json
    fields: {{t: timestamp, u: timestamp, k: string, j: string, v: int64}}
    event_time: {{field: t}}
bolts:
  result: {bolt}
sinks:
  out: {{type: file, from: result, path: out.jsonl}}
  seen: {{type: file, from: events, path: seen.jsonl}}"
    )
}

#[track_caller]
fn read_and_stop(scratch: &Scratch, values: &[i64], flags: &[&str]) {
    let record = |v: &i64| json!({"t": EPOCH_MS + v, "u": EPOCH_MS, "k": "a", "j": "b", "v": v});
    let seen = || scratch.lines_so_far("seen.jsonl").lines().count();
    let records = seen() + values.len();
    append(scratch, "in.jsonl", &json_lines(&values.iter().map(record).collect::<Vec<_>>()));
    let mut running = scratch.spawn(&[&RESUMING, flags].concat());
    running.wait_until("all is read", |_| seen() == records);
    running.signal(rustix::process::Signal::TERM);
    running.wait().succeeds();
}

/// Has counted the values 10 and 20.
fn begun(bolt: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.manifest(&manifest(bolt));
    read_and_stop(&scratch, &[10, 20], &[]);
    scratch
}

#[track_caller]
fn edit(scratch: &Scratch, bolt: &str, edits: &[(&str, &str)]) {
    scratch.manifest(&edits.iter().fold(manifest(bolt), |text, (old, new)| {
        assert!(text.contains(old), "no `{old}` in {text}");
        text.replace(old, new)
    }));
}

fn last_row(scratch: &Scratch) -> Value {
    scratch.rows("out.jsonl").pop().unwrap()
}

#[test]
fn harmless_edits_resume() {
    let of_bolts = [
        ("{n: count(*), total: sum(v + 1)}", "{twice: 2 * SUM( (v+1) ), records: count(1)}, parallelism: 2"),
        ("from: events, ", "from: kept, "),
        ("from: kept, path", "from: events, path"),
        ("bolts:", "bolts:\n  kept: {type: filter, from: events, where: v < 100}"),
    ];
    let of_queries = [
        ("count(*) AS n, sum(v + 1) AS total", "2 * SUM( (v+1) ) AS twice, count(*) AS records"),
        ("GROUP BY", "WHERE v < 100 GROUP BY"),
        ("k\"}", "k HAVING count(*) > 1\", parallelism: 2}"),
    ];
    let elsewhere = [("field: t", "field: t, max_delay: 1s"), ("j: string", "j: string, more: int32")];
    for (bolt, edits) in
        [(AGGREGATE, &of_bolts[..]), (WINDOW, &of_bolts), (QUERY, &of_queries), (WINDOW_QUERY, &of_queries)]
    {
        let scratch = begun(bolt);
        edit(&scratch, bolt, &[edits, &elsewhere].concat());
        read_and_stop(&scratch, &[30, 500], &["--drain"]);
        let row = last_row(&scratch);
        assert_eq!([&row["records"], &row["twice"]], [3, 126], "{bolt}");
    }
}

#[test]
fn a_changed_key_aggregate_or_window_is_refused_by_name() {
    let of_both = [
        ("[k]", "[j]", "its key changed from `k (string)` to `j (string)`"),
        ("[k]", "[k, j]", "its key changed from `k (string)` to `k (string), j (string)`"),
        ("k: string", "k: bytes", "its key changed from `k (string)` to `k (bytes)`"),
        ("sum(", "max(", "from `count(*), sum(v + 1) (int64)` to `count(*), max(v + 1) (int64)`"),
        ("v + 1", "v + 2", "to `count(*), sum(v + 2) (int64)`"),
        ("v: int64", "v: float64", "to `count(*), sum(v + 1) (float64)`"),
        (
            "count(*)",
            "count(*) FILTER (WHERE v > 0)",
            "to `count(*) FILTER (WHERE v > 0), sum(v + 1) (int64)`",
        ),
        ("sum(", "sum(DISTINCT ", "to `count(*), sum(DISTINCT v + 1) (int64)`"),
        ("field: t", "field: u", "`events`: its event time changed from `t` to `u`"),
    ];
    let of_windows = [
        ("size: 2s", "size: 2001ms", "its window changed from `2s` to `2001ms`"),
        ("size: 2s", "size: 2s, slide: 1s", "to `2s, every 1s`"),
        ("size: 2s", "size: 2s, offset: 1s", "to `2s, offset by 1s`"),
        ("size: 2s", "gap: 2s", "to `sessions with a gap of 2s`"),
        ("size: 2s", "size: 2, by: count", "to `2 records`"),
        ("size: 2s", "size: 2s, by: processing_time", "its time changed from `t` to `processing time`"),
        ("size: 2s", "size: 2s, allowed_lateness: 1m", "its allowed lateness changed from `0s` to `1m`"),
    ];
    let of_queries = [
        ("GROUP BY", "GROUP BY j,", "`result`"),
        ("sum(", "max(", "`result`"),
        ("v + 1", "v + 2", "`result`"),
        ("k: string", "k: bytes", "its key changed from `k (string)` to `k (bytes)`"),
        ("v: int64", "v: float64", "to `count(*), sum(v + 1) (float64)`"),
    ];
    let of_window_queries =
        [("'2' SECOND", "'3' SECOND", "`result`"), ("'2' SECOND", "'2.001' SECOND", "`result`")];
    for (bolt, edits) in [
        (AGGREGATE, of_both.to_vec()),
        (WINDOW, [&of_both[..], &of_windows].concat()),
        (QUERY, of_queries.to_vec()),
        (WINDOW_QUERY, [&of_queries[..], &of_window_queries].concat()),
    ] {
        let scratch = begun(bolt);
        for (old, new, message) in edits {
            edit(&scratch, bolt, &[(old, new)]);
            let refused = scratch.run(&[&RESUMING[..], &["--duration", "1ms"]].concat());
            refused.exits_with(2).says(message).says("--drop-state");
        }
        edit(&scratch, bolt, &[("sum(", "max(")]);
        read_and_stop(&scratch, &[5], &["--drain", "--drop-state", "result"]);
        let row = last_row(&scratch);
        assert_eq!([&row["n"], &row["total"]], [1, 6], "{bolt}");
    }
}
