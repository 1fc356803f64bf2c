//! From a file to a file, each result arrives once however the run is interrupted.

mod changed_files;
#[cfg(target_os = "linux")]
mod full_disk;
mod planning;

use std::fs;
use std::time::Duration;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rustix::process::Signal;

use crate::support::Scratch;
use crate::support::resuming::STEPS;

pub const RECORDS: i64 = 60_000;
pub const FAST: [&str; 4] = ["run", "topology.yaml", "--state-dir", "state"];
/// At this rate the input outlasts any number of short runs.
pub const SLOW: [&str; 6] = ["run", "topology.yaml", "--state-dir", "state", "--set", "rate=200/s"];
pub const AT_LEAST_ONCE: [&str; 2] = ["--set", "guarantee=at_least_once"];

/// Writes the input, and returns all of a manifest but its name and the sinks that read `in`.
pub fn numbers(scratch: &Scratch) -> &'static str {
    scratch.write("in.jsonl", (0..RECORDS).map(|n| format!("{{\"n\":{n}}}\n")).collect::<String>());
    "params: {rate: 10000000/s, guarantee: exactly_once}
guarantee: ${guarantee}
checkpoints: {interval: 20ms}
blocks: {interval: 5ms}
tuning: {mode: off}
spouts: {in: {type: file, path: in.jsonl, format: json, fields: {n: int64}, rate: '${rate}'}}"
}

#[track_caller]
pub fn kill_at(scratch: &Scratch, flags: &[&str], step: &str, checkpoint: usize) {
    let running = scratch.spawn_with_fault(&[&SLOW, flags].concat(), &format!("kill:{step}:{checkpoint}"));
    let ended = running.wait_unless_killed();
    assert!(ended.is_none(), "it did not get to `{step}`: {ended:?}");
}

/// Kills runs at each step of a checkpoint and at random moments, with a `check` after each.
pub fn kill_everywhere(scratch: &Scratch, random_kills: usize, mut check: impl FnMut()) {
    for step in STEPS {
        kill_at(scratch, &[], step, 4);
        check();
    }
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for kill in 0..random_kills {
        let checkpoints =
            || fs::read_dir(scratch.path("state/checkpoints")).unwrap().map(|it| it.unwrap().path()).max();
        let (before, mut running) = (checkpoints(), scratch.spawn(&SLOW));
        // The others may be killed while they recover.
        if kill % 2 == 0 {
            running.wait_until("it stores a checkpoint", |_| checkpoints() != before);
        }
        std::thread::sleep(Duration::from_millis(random.random_range(0..300)));
        running.signal(Signal::KILL);
        assert!(running.wait_unless_killed().is_none());
        check();
    }
}

/// Pauses a run at `step`, and wakes it once another has taken over and added to `written`.
pub fn wake_after_take_over(scratch: &Scratch, step: &str, written: impl Fn() -> usize) {
    let mut paused = scratch.spawn_with_fault(&SLOW, &format!("pause:{step}:4"));
    paused.wait_until("it pauses", |it| it.is_paused());
    let mut successor = scratch.spawn(&[&SLOW[..], &["--take-over"]].concat());
    // The first growth may only be the paused one's last commit.
    for _ in 0..2 {
        let before = written();
        successor.wait_until("its successor writes", |_| written() > before);
    }
    paused.signal(Signal::CONT);
    paused.wait().exits_with(1).says("fenced");
    let before = written();
    successor.wait_until("its successor goes on", |_| written() > before);
    successor.signal(Signal::INT);
    let said = successor.wait().succeeds().stderr;
    assert!(!said.contains("restarting"), "{said}");
}

/// The sink `out` writes the numbers as a table to `out.csv`. `keys` each follow a comma.
fn copying(keys: &str) -> Scratch {
    let scratch = Scratch::new();
    let sinks = format!("sinks:\n  out: {{type: file, from: in, path: out.csv, format: csv{keys}}}\n");
    scratch.write("topology.yaml", format!("version: 1\nname: test\n{}\n{sinks}", numbers(&scratch)));
    scratch
}

pub fn whole_table() -> String {
    (0..RECORDS).fold("n\n".to_owned(), |table, n| table + &n.to_string() + "\n")
}

pub fn table_so_far(scratch: &Scratch) -> String {
    fs::read_to_string(scratch.path("out.csv")).unwrap_or_default()
}

#[track_caller]
fn assert_finishes(scratch: &Scratch, flags: &[&str], before: &str) {
    scratch.run(&[&FAST, flags].concat()).succeeds();
    assert!(
        scratch.read("out.csv") == before.to_owned() + &whole_table(),
        "{:.200}",
        scratch.read("out.csv")
    );
}

#[test]
fn killed_at_any_moment_the_file_is_a_growing_prefix_of_the_right_one() {
    let (scratch, whole, mut length) = (copying(""), whole_table(), 0);
    kill_everywhere(&scratch, 12, || {
        let found = table_so_far(&scratch);
        assert!(whole.starts_with(&found) && found.len() >= length, "after {length} bytes it is:\n{found}");
        length = found.len();
    });
    assert!(length > 2 && length < whole.len());
    assert_finishes(&scratch, &[], "");
    assert_finishes(&scratch, &["--overwrite"], "");
}

#[test]
fn a_kill_in_the_first_checkpoint_leaves_a_file_that_the_next_run_accepts() {
    for (step, flags) in STEPS.iter().flat_map(|step| [(step, &[][..]), (step, &AT_LEAST_ONCE)]) {
        let scratch = copying("");
        kill_at(&scratch, flags, step, 1);
        assert_finishes(&scratch, flags, "");
    }
}

#[test]
fn a_file_is_replaced_or_appended_to_only_once() {
    for (keys, kept) in [(", if_exists: replace", ""), (", if_exists: append", "n\nold\n")] {
        let scratch = copying(keys);
        scratch.write("out.csv", "n\nold");
        for (step, checkpoint) in [("prepared", 1), ("published", 1), ("committed", 4), ("published", 4)] {
            kill_at(&scratch, &[], step, checkpoint);
        }
        scratch.run(&FAST).succeeds();
        let expected = if kept.is_empty() { whole_table() } else { whole_table().replacen("n\n", kept, 1) };
        assert!(scratch.read("out.csv") == expected, "{:.200}", scratch.read("out.csv"));
    }
}

#[test]
fn a_paused_process_that_wakes_after_a_take_over_harms_nothing() {
    let scratch = copying("");
    for step in STEPS {
        wake_after_take_over(&scratch, step, || table_so_far(&scratch).len());
        assert!(whole_table().starts_with(&table_so_far(&scratch)));
    }
    assert_finishes(&scratch, &[], "");
}

#[test]
fn the_guarantee_may_change_after_a_crash_and_no_torn_line_survives() {
    let scratch = copying("");
    for step in ["published", "prepared"] {
        kill_at(&scratch, &[], step, 4);
        kill_at(&scratch, &AT_LEAST_ONCE, step, 4);
        scratch.write("out.csv", table_so_far(&scratch) + "77");
    }
    assert_finishes(&scratch, &[], "");
}

#[test]
fn results_of_standard_input_stay_although_no_checkpoint_has_them() {
    let scratch = Scratch::new();
    scratch.manifest(
        "checkpoints: {interval: 1h}
spouts: {in: {type: file, path: '-', format: lines}}
sinks: {out: {type: file, from: in, path: out.txt, format: lines}}",
    );
    let run = ["run", "m.yaml", "--state-dir", "state"];
    let mut running = scratch.spawn(&run);
    running.feed("first\n");
    running.wait_until("it is written", |_| scratch.lines_so_far("out.txt") == "first\n");
    drop(running);
    scratch.write("out.txt", "first\ntor");
    let mut running = scratch.spawn(&run);
    running.feed("second\n");
    running.close_input();
    running.wait().succeeds();
    assert_eq!(scratch.read("out.txt"), "first\nsecond\n");
}

#[test]
fn a_torn_line_in_a_log_is_gone_once_the_run_resumes() {
    let scratch = copying("");
    kill_at(&scratch, &[], "published", 2);
    let logs = ["state/dead-letters.jsonl", "state/late-records.jsonl"];
    logs.iter()
        .for_each(|log| _ = scratch.write(log, format!("{{}}\n{{\"record\":\"{}", "a".repeat(100_000))));
    assert_finishes(&scratch, &[], "");
    assert_eq!(logs.map(|log| scratch.read(log)), ["{}\n"; 2]);
}
