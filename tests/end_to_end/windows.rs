//! Event time and the `window` bolt.

mod functions;
mod lifecycle;
mod random;
mod scenarios;

use serde_json::{Value, json};

use crate::support::{Finished, Scratch, json_lines, parse_rows};

/// Times in these tests are milliseconds after this one, which is a midnight.
pub const EPOCH_MS: i64 = 1_700_006_400_000;

/// A record of key `a` for each time.
pub fn events(times: impl IntoIterator<Item = i64>) -> String {
    json_lines(&times.into_iter().map(|time| json!({"t": EPOCH_MS + time, "k": "a"})).collect::<Vec<_>>())
}

#[track_caller]
pub fn millis(instant: &Value) -> i64 {
    let parts = instant.as_str().unwrap().trim_end_matches('Z').split(['-', 'T', ':']);
    let parts: Vec<f64> = parts.map(|part| part.parse().unwrap()).collect();
    // Years start in March here, which puts the leap day last.
    let (year, month) = (parts[0] as i64 - i64::from(parts[1] < 3.0), (parts[1] as i64 + 9) % 12);
    let days =
        year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + parts[2] as i64 - 719_469;
    days * 86_400_000 + ((parts[3] * 3600.0 + parts[4] * 60.0 + parts[5]) * 1000.0).round() as i64 - EPOCH_MS
}

/// Each row's start, end and `n`.
#[track_caller]
pub fn spans(text: &str) -> Vec<(i64, i64, i64)> {
    let span =
        |row: &Value| (millis(&row["window_start"]), millis(&row["window_end"]), row["n"].as_i64().unwrap());
    parse_rows(text).iter().map(span).collect()
}

/// Counts standard input in the windows of `w`, onto standard output. `time` follows a comma.
fn counting(time: &str, window: &str) -> String {
    format!(
        "spouts:
  in: {{type: file, path: '-', format: json, fields: {{t: timestamp, k: string}}, event_time: {{field: t{time}}}}}
bolts:
  w: {{type: window, from: in, {window}, group_by: [k], compute: {{n: count(*)}}}}
tuning: {{mode: off}}
sinks:
  out: {{type: file, from: w, path: '-', format: json}}"
    )
}

#[track_caller]
fn run_on(scratch: &Scratch, manifest: &str, input: &str, flags: &[&str]) -> Finished {
    scratch.manifest(manifest);
    let mut running = scratch.spawn(&[&["run", "m.yaml"], flags].concat());
    running.feed(input);
    running.close_input();
    running.wait().succeeds()
}

#[test]
fn wrong_windows_are_refused_with_their_fix() {
    let refused = |manifest: &str| Scratch::new().run_manifest(manifest, &[]).exits_with(2);
    for (window, message) in [
        ("size: 60", "has a length with no unit"),
        ("size: 1m, by: count", "counts records, but has a duration"),
        ("size: 1s, slide: 2s", "slides by more than its size"),
        ("size: 0s", "a size or a slide of nothing"),
        ("size: 2d, slide: 1s", "more than 100,000 times"),
        ("gap: 1s, size: 1s", "has sessions, so `size` has no meaning"),
        ("size: 1s, by: processing_time, allowed_lateness: 1s", "`allowed_lateness` has no meaning"),
        ("size: 1s, field: k", "`k`, which is not an event time"),
        ("slide: 1s", "needs `size` or `gap`"),
    ] {
        refused(&counting("", window)).says(message);
    }
    let sound = counting("", "size: 1s");
    refused(&sound.replace(", event_time: {field: t}", "")).says("add `event_time: {field: NAME}`");
    refused(&sound.replace("field: t", "field: k")).says("which is of type string");
    refused(&sound.replace("{n:", "{window_end:")).says("already emits `window_end`");
    refused(&sound.replace("count(*)", "array_agg(k)")).says("`array_agg` is not among the aggregates");
}

#[test]
fn a_record_without_a_time_is_a_dead_letter() {
    let input = format!("{}{{\"k\": \"a\"}}\n{}", events([1]), events([2]));
    let run = run_on(&Scratch::new(), &counting("", "size: 1s"), &input, &[]);
    assert_eq!(spans(&run.stdout), [(0, 1000, 2)]);
    run.says("stdin:2").says("its event time `t` is missing or null");
}

#[test]
fn an_event_time_bolt_serves_a_time_that_is_computed() {
    let manifest = "
spouts:
  in: {type: file, path: '-', format: lines}
bolts:
  parsed: {type: select, from: in, compute: {t: \"to_timestamp(line, '%d.%m.%Y %H:%M:%S')\"}}
  timed: {type: event_time, from: parsed, field: t}
  w: {type: window, from: timed, size: 1m, compute: {n: count(*)}}
sinks:
  out: {type: file, from: w, path: '-', format: json}";
    let input = "15.11.2023 00:00:01\n15.11.2023 00:01:00\n15.11.2023 00:00:59\n";
    let run = run_on(&Scratch::new(), manifest, input, &[]).says("stdin:3");
    assert_eq!(spans(&run.stdout), [(0, 60_000, 1), (60_000, 120_000, 1)]);

    let misplaced =
        manifest.replace("bolts:", "bolts:\n  again: {type: event_time, from: w, field: window_end}");
    Scratch::new().run_manifest(&misplaced, &[]).exits_with(2).says("from a single spout");
}

#[test]
fn windows_of_windows_lose_nothing() {
    let outer = "bolts:\n  outer: {type: window, from: w, size: 3s, compute: {n: sum(n)}}";
    let manifest = counting("", "size: 1s").replace("from: w,", "from: outer,").replace("bolts:", outer);
    let run = run_on(&Scratch::new(), &manifest, &events(0..7000), &[]);
    assert_eq!(spans(&run.stdout), [(0, 3000, 3000), (3000, 6000, 3000), (6000, 9000, 1000)]);
}
