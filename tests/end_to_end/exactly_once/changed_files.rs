//! A sink resumes only the file that it left, and destroys nothing that it did not write.

use std::fs;

use rustix::process::Signal;

use super::{AT_LEAST_ONCE, FAST, SLOW, assert_finishes, copying, kill_at, table_so_far, whole_table};
use crate::support::Scratch;

fn stop_after_some_rows(scratch: &Scratch, flags: &[&str]) -> String {
    let (before, mut running) = (table_so_far(scratch).len(), scratch.spawn(&[&SLOW, flags].concat()));
    running.wait_until("rows are written", |_| table_so_far(scratch).len() > before + 20);
    running.signal(Signal::INT);
    running.wait().succeeds();
    scratch.read("out.csv")
}

#[test]
fn a_file_that_something_else_has_changed_is_refused_and_left_alone() {
    for flags in [&[][..], &AT_LEAST_ONCE] {
        let scratch = copying("");
        let left = stop_after_some_rows(&scratch, flags);
        let changes = [
            (None, "is missing"),
            (Some(left[..9].to_owned()), "has 9 bytes"),
            (Some(left.replacen('3', "4", 1)), "something else has changed"),
            (Some(left.clone() + "mine\n"), "5 bytes at its end"),
        ];
        for (changed, trouble) in changes {
            match &changed {
                Some(content) => _ = scratch.write("out.csv", content),
                None => fs::remove_file(scratch.path("out.csv")).unwrap(),
            }
            let run = scratch.run(&[&FAST, flags, &["--overwrite"]].concat());
            assert!(!run.exits_with(1).says(trouble).says("--drop-state out").stderr.contains("restarting"));
            assert_eq!(fs::read_to_string(scratch.path("out.csv")).ok(), changed);
        }
        scratch.write("out.csv", left);
        assert_finishes(&scratch, flags, "");
    }
}

#[test]
fn dropping_the_state_starts_a_new_file_with_the_later_results() {
    let scratch = copying("");
    let left = stop_after_some_rows(&scratch, &[]);
    scratch.write("out.csv", "mine\n");
    let dropping = [&FAST[..], &["--drop-state", "out"]].concat();
    scratch.run(&dropping).exits_with(2).says("already has content");
    scratch.run(&[&dropping[..], &["--overwrite"]].concat()).succeeds();
    assert!(left + scratch.read("out.csv").strip_prefix("n\n").unwrap() == whole_table());
}

#[test]
fn a_write_that_was_cut_short_is_finished() {
    let scratch = copying("");
    kill_at(&scratch, &[], "published", 1);
    // Half of the header, as a kill leaves it, and then as a power cut may.
    for begun in ["n", "\0\0"] {
        scratch.write("out.csv", begun);
        kill_at(&scratch, &[], "barrier", 1);
        assert_eq!(scratch.read("out.csv"), "n\n");
    }
    assert_finishes(&scratch, &[], "");
}

#[test]
fn a_savepoint_cuts_the_file_back_and_says_so() {
    let scratch = copying("");
    let saved = stop_after_some_rows(&scratch, &[]);
    scratch.run(&["savepoint", "take", "early", "--state-dir", "state"]).succeeds();
    stop_after_some_rows(&scratch, &[]);
    let run = scratch.run(&[&FAST[..], &["--from-savepoint", "early"]].concat()).succeeds();
    run.says("is cut back").says(&format!("to {} bytes", saved.len()));
    assert!(scratch.read("out.csv") == whole_table());
}

#[test]
fn a_new_sink_refuses_content_before_another_replaces_any() {
    let scratch = copying("");
    stop_after_some_rows(&scratch, &[]);
    let added = "  first: {type: file, from: in, path: first, if_exists: replace}
  second: {type: file, from: in, path: second}";
    scratch.write("topology.yaml", scratch.read("topology.yaml") + added);
    ["first", "second"].iter().for_each(|name| _ = scratch.write(name, "mine\n"));
    scratch.run(&FAST).exits_with(2).says("`second`").says("already has content");
    assert_eq!(["first", "second"].map(|name| scratch.read(name)), ["mine\n"; 2]);
}

#[test]
fn a_table_is_not_resumed_with_other_columns() {
    let scratch = copying("");
    let left = stop_after_some_rows(&scratch, &[]);
    scratch.write("topology.yaml", scratch.read("topology.yaml").replace("n: int64", "n: int64, m: int64"));
    scratch.run(&FAST).exits_with(1).says("header `n,m`");
    assert_eq!(scratch.read("out.csv"), left);
}

#[test]
fn after_a_clean_stop_the_sink_may_move_to_another_file() {
    let scratch = copying("");
    let left = stop_after_some_rows(&scratch, &[]);
    scratch.write("topology.yaml", scratch.read("topology.yaml").replace("out.csv", "next.csv"));
    scratch.run(&FAST).succeeds();
    assert!(left + scratch.read("next.csv").strip_prefix("n\n").unwrap() == whole_table());
}
