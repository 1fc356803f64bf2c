//! A checkpoint writes what has changed, and not all that there is.

use rustix::process::Signal;
use serde_json::json;

use super::{RESUMING, append};
use crate::support::{Scratch, counts, integers, json_lines};

#[test]
fn a_hundredth_of_the_keys_cost_a_fraction_of_them_all() {
    for kind in ["aggregate", "window, by: count, size: 1"] {
        let scratch = Scratch::new();
        scratch.manifest(&format!(
            "checkpoints: {{interval: 1h}}
tuning: {{mode: off}}
spouts: {{in: {{type: file, path: in.txt, format: lines}}}}
bolts: {{counts: {{type: {kind}, from: in, group_by: [line], compute: {{n: count(*)}}}}}}
sinks: {{out: {{type: count, from: counts}}}}"
        ));
        let [all, few] = [20_000, 200].map(|keys| {
            append(&scratch, "in.txt", &(0..keys).map(|key| format!("{key:020}\n")).collect::<String>());
            scratch.run(&[&RESUMING[..], &["--report", "report.json"]].concat()).succeeds();
            scratch.json("report.json")["checkpoints"]["written_bytes"].as_u64().unwrap()
        });
        assert!(few > 200 * 20 && few < all / 10, "{kind}: {few} bytes after {all}");
    }
}

/// So much else stays as it is that the group is not written anew.
#[test]
fn a_key_and_a_session_that_went_away_do_not_come_back() {
    let scratch = Scratch::new();
    scratch.manifest(
        "key_groups: 1
checkpoints: {interval: 20ms}
tuning: {mode: off}
spouts:
  in: {type: file, path: in.jsonl, follow: true, format: json, fields: {t: timestamp, k: int64}, event_time: {field: t}}
bolts:
  by_key: {type: aggregate, from: in, group_by: [k], compute: {n: count(*)}}
  by_count: {type: aggregate, from: by_key, group_by: [n], compute: {keys: count(*)}}
  sessions: {type: window, from: in, gap: 1s, group_by: [k], compute: {n: count(*)}}
sinks:
  counted: {type: file, from: by_count, path: counted.jsonl}
  closed: {type: file, from: sessions, path: closed.jsonl}
  seen: {type: file, from: in, path: seen.jsonl}",
    );
    let record = |time: i64, key: usize| json!({"t": 1_700_000_000_000 + time, "k": key});
    let first = (1..=30).flat_map(|key| vec![record(if key == 1 { 0 } else { 900 }, key); key]).collect();
    // The second run closes the session of key 1 and leaves no key with a count of 5.
    for (records, flags) in
        [(first, &[][..]), (vec![record(1100, 5)], &[]), (vec![record(1100, 4)], &["--drain"])]
    {
        let seen = || scratch.lines_so_far("seen.jsonl").lines().count();
        let all = seen() + records.len();
        append(&scratch, "in.jsonl", &json_lines(&records));
        let mut running = scratch.spawn(&[&RESUMING, flags].concat());
        running.wait_until("all is read", |_| seen() == all);
        running.signal(Signal::TERM);
        running.wait().succeeds();
    }
    let mut closed = integers(&scratch.rows("closed.jsonl"), "k");
    closed.sort();
    let with_five = counts(&scratch.rows("counted.jsonl"), &["n"], "keys")["5"];
    assert_eq!((with_five, closed), (1, (1..=30).collect()));
}
