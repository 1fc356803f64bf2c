//! Named copies of state.

use rustix::process::Signal;
use serde_json::Value;

use super::{KEYS, RUN, counting, following};
use crate::support::{Finished, Scratch, counts};

#[track_caller]
fn savepoint(scratch: &Scratch, arguments: &[&str]) -> Finished {
    scratch.run(&[&["savepoint"], arguments, &["--state-dir", "state"]].concat())
}

#[test]
fn one_taken_from_a_busy_run_can_be_gone_back_to() {
    let scratch = following(&[]);
    let mut running = scratch.spawn(&RUN);
    scratch.add_keys(KEYS);
    scratch.await_counts(&mut running);
    (0..5).for_each(|_| scratch.add_keys(KEYS));
    savepoint(&scratch, &["take", "before"]).succeeds();
    scratch.await_counts(&mut running);
    scratch.add_keys(100);
    scratch.await_counts(&mut running);
    running.signal(Signal::TERM);
    running.wait().succeeds();

    scratch.edit(&[("[line],", "[line], parallelism: 3,")]);
    let flags = ["--from-savepoint", "before", "--report", "report.json"];
    scratch.resume(&flags).succeeds().says("resumed from savepoint `before`");
    let reread = scratch.json("report.json")["records_in"].as_u64().unwrap() as usize;
    assert!((100..=5 * KEYS + 100).contains(&reread), "{reread}");
    savepoint(&scratch, &["delete", "before"]).succeeds();
    scratch.add_keys(7);
    scratch.resume(&[]).succeeds();
    scratch.assert_counted_once();
}

#[test]
fn one_starts_a_copy_of_the_topology_in_another_folder() {
    let scratch = counting(&[]);
    scratch.add_keys(KEYS);
    scratch.resume(&[]).succeeds();
    savepoint(&scratch, &["take", "v1.0"]).succeeds();
    scratch.add_keys(3);
    scratch.edit(&[("out.jsonl", "copy.jsonl")]);
    scratch
        .run(&["run", "m.yaml", "--state-dir", "copy", "--from-savepoint", "state/savepoints/v1.0/"])
        .succeeds();
    assert_eq!(Vec::from_iter(counts(&scratch.rows("copy.jsonl"), &["line"], "n").into_values()), [2; 3]);
}

#[test]
fn they_are_listed_and_their_names_are_checked() {
    let scratch = counting(&[]);
    savepoint(&scratch, &["list"]).exits_with(2).says("there is no folder state");
    scratch.resume(&[]).succeeds();
    assert_eq!(savepoint(&scratch, &["list"]).succeeds().stdout, "no savepoints\n");
    for name in ["a", "b"] {
        savepoint(&scratch, &["take", name]).succeeds();
    }
    savepoint(&scratch, &["take", "a"]).exits_with(2).says("already has a savepoint `a`");
    for name in ["../checkpoints", "..", "", "a b", "a#1"] {
        savepoint(&scratch, &["delete", name]).exits_with(2).says("a savepoint's name");
    }
    scratch.resume(&["--from-savepoint", "c"]).exits_with(2).says("no savepoint `c`. It has `a`, `b`");
    savepoint(&scratch, &["delete", "a"]).succeeds();
    let listed: Value =
        serde_json::from_str(&savepoint(&scratch, &["list", "--json"]).succeeds().stdout).unwrap();
    assert_eq!(
        (listed.as_array().unwrap().len(), &listed[0]["name"], &listed[0]["topology"]),
        (1, &"b".into(), &"test".into())
    );
}

#[test]
fn a_damaged_one_does_not_hide_the_others() {
    let scratch = counting(&[]);
    scratch.resume(&[]).succeeds();
    for name in ["torn", "whole"] {
        savepoint(&scratch, &["take", name]).succeeds();
    }
    for file in std::fs::read_dir(scratch.path("state/savepoints/torn")).unwrap() {
        std::fs::write(file.unwrap().path(), "").unwrap();
    }
    assert!(
        savepoint(&scratch, &["list"]).exits_with(1).says("savepoints/torn/").stdout.starts_with("whole:")
    );
    scratch.resume(&["--from-savepoint", "other"]).exits_with(2).says("It has `whole`");
    savepoint(&scratch, &["delete", "torn"]).succeeds();
    savepoint(&scratch, &["list"]).succeeds();
}

#[test]
fn one_never_replaces_the_state_of_another_topology() {
    let scratch = counting(&[]);
    scratch.resume(&[]).succeeds();
    savepoint(&scratch, &["take", "a"]).succeeds();
    scratch.write("other.yaml", scratch.read("m.yaml").replace("name: test", "name: other"));
    scratch.run(&["run", "other.yaml", "--state-dir", "other"]).succeeds();
    let run =
        scratch.run(&["run", "m.yaml", "--state-dir", "other", "--from-savepoint", "state/savepoints/a"]);
    run.exits_with(2).says("that of the topology `other`");
    scratch.run(&["run", "other.yaml", "--state-dir", "other"]).succeeds().says("resumed from");
}
