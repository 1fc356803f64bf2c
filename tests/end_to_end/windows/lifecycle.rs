//! Windows while the input is silent, when it is stopped, and over a long run.

use std::time::Duration;

use orientstream_runtime::Ending;
use orientstream_spec::Tunable;
use rustix::process::Signal;

use super::{counting, events, spans};
use crate::support::in_process::start;
use crate::support::{Running, Scratch, wait_until};

/// Leaves the window from 1000 to 2000 open.
fn with_an_open_window(scratch: &Scratch, time: &str, flags: &[&str]) -> Running {
    scratch.manifest(&counting(time, "size: 1s"));
    let mut running = scratch.spawn(&[&["run", "m.yaml"], flags].concat());
    running.feed(events([0, 1900]));
    running.wait_until("the first window has closed", |it| !it.stdout().is_empty());
    running
}

#[test]
fn neither_silence_nor_a_stop_fires_an_open_window() {
    let scratch = Scratch::new();
    let running = with_an_open_window(&scratch, ", idle_after: 10ms", &[]);
    std::thread::sleep(Duration::from_millis(600));
    running.signal(Signal::INT);
    let run = running.wait().succeeds().says("unfinished windows were discarded");
    assert_eq!(spans(&run.stdout), [(0, 1000, 1)]);
}

#[test]
fn drain_fires_an_open_window() {
    let scratch = Scratch::new();
    let running = with_an_open_window(&scratch, "", &["--drain"]);
    running.signal(Signal::INT);
    let run = running.wait().succeeds();
    assert_eq!(spans(&run.stdout), [(0, 1000, 1), (1000, 2000, 1)]);
    assert!(!run.stderr.contains("discarded"));
}

#[test]
fn advance_after_moves_time_on_through_a_silence() {
    let scratch = Scratch::new();
    let mut running = with_an_open_window(&scratch, ", advance_after: 50ms", &[]);
    running.wait_until("both have closed", |it| spans(&it.stdout()) == [(0, 1000, 1), (1000, 2000, 1)]);
}

#[test]
fn a_record_within_the_allowed_lateness_emits_its_row_again() {
    let scratch = Scratch::new();
    scratch.manifest(&counting("", "size: 1s, allowed_lateness: 1s"));
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.feed(events([0, 1999]));
    running.wait_until("it fires on time", |it| spans(&it.stdout()) == [(0, 1000, 1)]);
    running.feed(events([5]));
    running.wait_until("it fires again", |it| spans(&it.stdout()) == [(0, 1000, 1), (0, 1000, 2)]);
    running.feed(events([2000, 6]));
    running.wait_until("a record is late", |it| it.stderr().contains("stdin:5"));
}

#[test]
fn a_spout_that_has_ended_or_is_idle_holds_no_other_back() {
    let fields = "format: json, fields: {t: timestamp, k: string}, event_time: {field: t, idle_after: 50ms}";
    let scratch = Scratch::new();
    scratch.write("short.jsonl", events([1]));
    scratch.write("long.jsonl", events((0..100_000).step_by(10)));
    scratch.manifest(&format!(
        "spouts:
  short: {{type: file, path: short.jsonl, {fields}}}
  silent: {{type: file, path: '-', {fields}}}
  long: {{type: file, path: long.jsonl, rate: 1000/s, {fields}}}
bolts:
  w: {{type: window, from: [short, silent, long], size: 1s, compute: {{n: count(*)}}}}
sinks:
  out: {{type: file, from: w, path: '-', format: json}}"
    ));
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    let first = [(0, 1000, 101), (1000, 2000, 100)];
    running.wait_until("windows close", |it| spans(&it.stdout()).starts_with(&first));
}

#[test]
fn state_goes_with_its_windows() {
    let compute = "group_by: [k], compute: {n: count(DISTINCT t), last: max(t)}";
    let scratch = Scratch::new();
    // Every key is new, and the last record leaves one window of each kind open.
    let record = |time: i64| events([time]).replace("\"a\"", &format!("\"{time}\""));
    scratch.write("in.jsonl", (0..5000).chain([60_000]).map(record).collect::<String>());
    let manifest = scratch.manifest(&format!(
        "spouts:
  in: {{type: file, path: in.jsonl, format: json, fields: {{t: timestamp, k: string}}, event_time: {{field: t}}}}
  endless: {{type: generator, dataset: ids, rate: 10/s}}
bolts:
  tumbling: {{type: window, from: in, size: 1s, allowed_lateness: 1s, {compute}}}
  sliding: {{type: window, from: in, size: 2s, slide: 1s, {compute}}}
  sessions: {{type: window, from: in, gap: 1s, {compute}}}
sinks:
  a: {{type: count, from: tumbling}}
  b: {{type: count, from: sliding}}
  out: {{type: file, from: sessions, path: out.jsonl}}
  rest: {{type: count, from: endless}}"
    ));
    let topology = start(manifest, &[]);
    let mut handle = topology.handle();
    wait_until("the sessions have closed", || scratch.lines_so_far("out.jsonl").lines().count() == 5000);
    let operators = handle.describe().operators;
    wait_until("little state is left", || {
        let sample = handle.sample().unwrap();
        let mut windows = operators.iter().zip(&sample.operators).filter(|(it, _)| it.kind == "window");
        windows.all(|(_, sample)| (1..20_000).contains(&sample.total().state_bytes))
    });
    handle.stop(Ending::Stopped);
    assert_eq!(topology.wait().failure, None);
}
