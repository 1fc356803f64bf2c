//! No record is lost, repeated or reordered by a redeploy. The generator is endless, so that every
//! redeploy meets data, and the answer is worked out afterwards from how many records were read.

use orientstream_datasets::Dataset;
use orientstream_runtime::{Ending, Topology};
use orientstream_spec::{Configuration, Tunable};

use crate::support::in_process::{force_redeploys, start};
use crate::support::{Scratch, assert_same_counts, count_words, counts, generate, integers, wait_until};

const WORD_COUNT: &str = "
spouts:
  in: {type: generator, dataset: sentences, seed: 7, keys: 3000, rate: 5000/s, parallelism: {max: 8}}
bolts:
  words: {type: split, from: in, field: line, into: word, parallelism: {max: 8}}
  counts: {type: aggregate, from: words, group_by: [word], compute: {n: count(*)}, parallelism: {max: 8}}
sinks:
  out: {type: file, from: counts, path: out.jsonl}
tuning: {limits: {threads: 4}}";

fn start_with_output(scratch: &Scratch, manifest: &str) -> Topology {
    let topology = start(scratch.manifest(manifest), &[]);
    wait_until("there is output", || !scratch.lines_so_far("out.jsonl").is_empty());
    topology
}

/// Returns the number of records that were read.
fn stop(topology: Topology) -> usize {
    topology.handle().stop(Ending::Stopped);
    let outcome = topology.wait();
    assert_eq!((outcome.failure, outcome.dead_letters), (None, 0));
    outcome.records_in as usize
}

fn assert_words_are_counted(scratch: &Scratch, lines: usize) {
    let expected = count_words(&generate(Dataset::Sentences, 7, Some(3000), lines));
    assert_same_counts(&counts(&scratch.rows("out.jsonl"), &["word"], "n"), &expected);
}

#[test]
fn counts_stay_exact_through_100_redeploys() {
    let scratch = Scratch::new();
    let topology = start_with_output(&scratch, WORD_COUNT);
    force_redeploys(&mut topology.handle(), 100, 1);
    assert_words_are_counted(&scratch, stop(topology));
}

#[test]
fn counts_stay_exact_through_redeploys_with_every_queue_full() {
    let scratch = Scratch::new();
    let topology = start_with_output(&scratch, &WORD_COUNT.replace(" rate: 5000/s,", ""));
    force_redeploys(&mut topology.handle(), 10, 2);
    assert_words_are_counted(&scratch, stop(topology));
}

#[test]
fn order_and_a_diamond_survive_100_redeploys() {
    let manifest = "
spouts:
  in: {type: generator, dataset: ids, rate: 20000/s, parallelism: {max: 8}}
bolts:
  even: {type: filter, from: in, where: id % 2 = 0, parallelism: {max: 8}}
  both: {type: select, from: [even, even.rejected], fields: [id], parallelism: {max: 8}}
sinks:
  out: {type: file, from: even, path: out.jsonl}
  all: {type: file, from: both, path: all.jsonl}
blocks: {interval: 5ms}
tuning: {limits: {threads: 4}}";
    let scratch = Scratch::new();
    let topology = start_with_output(&scratch, manifest);
    force_redeploys(&mut topology.handle(), 100, 3);
    let read = stop(topology) as i64;
    assert!(integers(&scratch.rows("out.jsonl"), "id").into_iter().eq((0..read).step_by(2)));
    let mut all = integers(&scratch.rows("all.jsonl"), "id");
    all.sort();
    assert!(all.into_iter().eq(0..read));
}

#[test]
fn a_configuration_out_of_bounds_is_refused_and_changes_nothing() {
    let scratch = Scratch::new();
    let topology = start_with_output(&scratch, WORD_COUNT);
    let mut handle = topology.handle();
    let before = handle.configuration();
    let with = |id: &str, executors| {
        let mut next = before.clone();
        next.parallelism.insert(id.to_owned(), executors);
        next
    };
    for wrong in [
        with("counts", 0),
        with("counts", 9),
        with("nobody", 1),
        Configuration { threads: 5, ..before.clone() },
        Configuration { queue_bytes: 1, ..before.clone() },
    ] {
        assert!(handle.apply(&wrong, "a test").is_err(), "{wrong:?}");
        assert_eq!(handle.configuration(), before);
    }
    assert_words_are_counted(&scratch, stop(topology));
    assert!(handle.apply(&with("counts", 2), "after the end").is_err());
}
