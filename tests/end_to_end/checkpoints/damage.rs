//! Torn, corrupt and missing files, a newer format, and a store that takes nothing.

use std::fs;
use std::path::Path;

use rustix::process::Signal;

use super::{KEYS, RUN, counting, following};
use crate::support::Scratch;
use crate::support::broker::{Topic, brokers};

fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

fn tear(path: &Path) {
    fs::write(path, &fs::read(path).unwrap()[..100]).unwrap();
}

fn empty(path: &Path) {
    fs::write(path, "").unwrap();
}

/// Leaves the first checkpoint, and one whose output has been committed.
fn kill_after_the_first_output(scratch: &Scratch) {
    scratch.add_keys(KEYS);
    let killed = scratch.spawn_with_fault(&RUN, "kill:cleaned:2").wait_unless_killed();
    assert!(killed.is_none());
}

const ONE_CHECKPOINT: (&str, &str) = ("interval: 20ms", "interval: 50s");
const LONG_SLO: (&str, &str) = ("spouts:", "slo: {latency: 10m}\nspouts:");

#[test]
fn a_damaged_checkpoint_falls_back_and_the_file_is_cut_to_match() {
    for (extension, damage) in [
        ("checkpoint", flip_a_bit as fn(&Path)),
        ("checkpoint", tear),
        ("checkpoint", empty),
        ("state", flip_a_bit),
        ("state", |path| fs::remove_file(path).unwrap()),
    ] {
        let scratch = counting(&[ONE_CHECKPOINT, LONG_SLO]);
        kill_after_the_first_output(&scratch);
        assert_ne!(scratch.read("out.jsonl"), "");
        let file = scratch.stored(extension).pop().unwrap();
        damage(&file);
        let name = file.file_name().unwrap().to_str().unwrap();
        scratch.resume(&[]).succeeds().says("damaged, so it resumes checkpoint 1").says(name);
        scratch.assert_counted_once();
    }
}

#[test]
fn with_no_whole_checkpoint_it_stops_and_changes_nothing() {
    let damages: [fn(&Scratch); 3] = [
        |scratch| scratch.stored("state").iter().for_each(|file| flip_a_bit(file)),
        |scratch| scratch.stored("checkpoint").iter().for_each(|file| tear(file)),
        |scratch| scratch.stored("checkpoint").iter().for_each(|file| fs::remove_file(file).unwrap()),
    ];
    for damage in damages {
        let scratch = counting(&[]);
        scratch.add_keys(KEYS);
        scratch.resume(&[]).succeeds();
        damage(&scratch);
        let before = (scratch.read("out.jsonl"), scratch.stored("state"), scratch.stored("checkpoint"));
        scratch
            .resume(&["--overwrite"])
            .exits_with(1)
            .says("no stored checkpoint is whole")
            .says("--from-savepoint");
        assert!(before == (scratch.read("out.jsonl"), scratch.stored("state"), scratch.stored("checkpoint")));
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn it_does_not_fall_back_behind_what_kafka_has_committed() {
    let topic = Topic::fresh("fallback", 1);
    let sink = format!("type: kafka, from: counts, brokers: '{}', topic: {}", brokers(), topic.name);
    let edits = [ONE_CHECKPOINT, LONG_SLO, ("type: file, from: counts, path: out.jsonl", &sink)];
    let scratch = counting(&edits);
    kill_after_the_first_output(&scratch);
    flip_a_bit(&scratch.stored("checkpoint")[1]);
    let committed = topic.rows().len();
    scratch
        .resume(&[])
        .exits_with(1)
        .says("Kafka has committed the output of checkpoint 2")
        .says("at_least_once");
    assert_eq!(topic.rows().len(), committed);

    scratch.edit(&[&edits[..], &[("sinks:", "guarantee: at_least_once\nsinks:")]].concat());
    scratch.resume(&[]).succeeds().says("resumes checkpoint 1");
    assert_eq!(topic.rows().len(), committed + KEYS);
    scratch.edit(&edits);
    scratch.resume(&[]).succeeds();
    assert_eq!(topic.rows().len(), committed + KEYS);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let scratch = counting(&[]);
    scratch.resume(&[]).succeeds();
    let mut file = [&b"ORIENTSTREAM"[..], &9u32.to_le_bytes(), b"who knows what"].concat();
    file.extend(orientstream_runtime::hash_key(&file).to_le_bytes());
    fs::write(scratch.stored("checkpoint").pop().unwrap(), file).unwrap();
    scratch.resume(&[]).exits_with(1).says("newer OrientStream").says("checkpoint format 9");
}

#[test]
fn a_store_that_takes_nothing_fails_the_checkpoint_and_not_the_data() {
    for (guarantee, flows_on) in [("exactly_once", false), ("at_least_once", true)] {
        let scratch = following(&[("sinks:", &format!("guarantee: {guarantee}\nsinks:"))]);
        let mut running = scratch.spawn(&[&RUN[..], &["--report", "report.json"]].concat());
        scratch.add_keys(KEYS);
        scratch.await_counts(&mut running);
        // A link to a file in place of the folder stops writes even for root.
        let (folder, aside) = (scratch.path("state/checkpoints"), scratch.path("aside"));
        running.signal(Signal::STOP);
        fs::rename(&folder, &aside).unwrap();
        std::os::unix::fs::symlink(scratch.path("m.yaml"), &folder).unwrap();
        running.signal(Signal::CONT);

        let before = scratch.read("out.jsonl");
        scratch.add_keys(KEYS);
        running.wait_until("the alarm", |it| it.stderr().contains("nothing is lost"));
        match flows_on {
            true => scratch.await_counts(&mut running),
            false => assert!(scratch.read("out.jsonl") == before),
        }
        running.signal(Signal::STOP);
        fs::remove_file(&folder).unwrap();
        fs::rename(&aside, &folder).unwrap();
        running.signal(Signal::CONT);
        running.wait_until("the alarm ends", |it| it.stderr().contains("checkpoints are stored again"));
        scratch.await_counts(&mut running);
        running.signal(Signal::TERM);
        running.wait().succeeds();
        let report = scratch.json("report.json");
        assert!(
            report["checkpoints"]["failures"].as_u64() > Some(0)
                && report["restarts"] == serde_json::json!([])
        );
        scratch.edit(&[]);
        scratch.add_keys(10);
        scratch.resume(&[]).succeeds();
        scratch.assert_counted_once();
    }
}
