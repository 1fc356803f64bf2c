//! What is known of time outlives a stop.

use rustix::process::Signal;

use super::{RESUMING, append};
use crate::support::{Running, Scratch, integers, parse_rows};
use crate::windows::{events, spans};

/// Counts the files `a.jsonl` and `b.jsonl` as they grow, and copies their records to `seen.jsonl`.
fn following(time: &str, window: &str) -> Scratch {
    let spout = |id: &str| {
        format!(
            "{id}: {{type: file, path: {id}.jsonl, follow: true, format: json, fields: {{t: timestamp}}, \
             event_time: {{field: t, {time}}}}}"
        )
    };
    let scratch = Scratch::new();
    scratch.manifest(&format!(
        "checkpoints: {{interval: 20ms}}
tuning: {{mode: off}}
spouts: {{{}, {}}}
bolts:
  w: {{type: window, from: [a, b], {window}, compute: {{n: count(*)}}}}
sinks:
  out: {{type: file, from: w, path: out.jsonl}}
  seen: {{type: file, from: [a, b], path: seen.jsonl}}",
        spout("a"),
        spout("b")
    ));
    scratch
}

/// Adds records to the two files, and runs until all have been read.
#[track_caller]
fn read(scratch: &Scratch, a: &[i64], b: &[i64], flags: &[&str]) -> Running {
    let records = scratch.lines_so_far("seen.jsonl").lines().count() + a.len() + b.len();
    append(scratch, "a.jsonl", &events(a.iter().copied()));
    append(scratch, "b.jsonl", &events(b.iter().copied()));
    let mut running = scratch.spawn(&[&RESUMING, flags].concat());
    running.wait_until("all is read", |_| scratch.lines_so_far("seen.jsonl").lines().count() == records);
    running
}

#[track_caller]
fn stop(running: Running) {
    running.signal(Signal::TERM);
    running.wait().succeeds();
}

#[test]
fn a_spout_with_nothing_new_holds_time_back_exactly_as_far_as_before() {
    let scratch = following("idle_after: 1h", "size: 1s");
    stop(read(&scratch, &[100], &[200, 2500], &[]));
    assert_eq!(scratch.read("out.jsonl"), "");
    stop(read(&scratch, &[300, 1100, 2100, 9000], &[], &[]));
    assert_eq!(spans(&scratch.read("out.jsonl")), [(0, 1000, 3), (1000, 2000, 1)]);
}

#[test]
fn a_leap_is_doubted_and_then_believed_across_stops() {
    let scratch = following("idle_after: 1h, max_jump: 10s", "size: 1s");
    stop(read(&scratch, &[100], &[90_000], &[]));
    stop(read(&scratch, &[50_000, 50_001], &[], &[]));
    assert_eq!(scratch.read("out.jsonl"), "");
    stop(read(&scratch, &[50_002], &[], &[]));
    assert_eq!(spans(&scratch.read("out.jsonl")), [(0, 1000, 1)]);
}

#[test]
fn a_drained_window_is_not_emitted_again() {
    let scratch = following("idle_after: 1h", "size: 1s");
    stop(read(&scratch, &[100], &[200], &["--drain"]));
    stop(read(&scratch, &[300, 1100], &[1200], &["--drain"]));
    assert_eq!(spans(&scratch.read("out.jsonl")), [(0, 1000, 2), (1000, 2000, 2)]);
}

#[test]
fn windows_of_processing_time_close_after_a_restart_that_reads_nothing() {
    for window in ["size: 3s", "gap: 3s"] {
        let scratch = following("idle_after: 1h", &format!("by: processing_time, {window}"));
        stop(read(&scratch, &[1, 2, 3], &[4], &[]));
        let counted = || integers(&parse_rows(&scratch.lines_so_far("out.jsonl")), "n").iter().sum::<i64>();
        let mut running = scratch.spawn(&RESUMING);
        running.wait_until("the windows close", |_| counted() >= 4);
        drop(running);
        assert_eq!(counted(), 4);
    }
}
