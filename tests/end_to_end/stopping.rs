//! A signal or `--duration` finishes what was read.

use std::io::{BufRead, BufReader, BufWriter, Write};

use orientstream_datasets::Dataset;
use rustix::process::Signal;

use crate::support::{Scratch, assert_same_counts, count_words, counts, generate};

/// With no tick before the end, every count depends on stopping well.
const ENDLESS: &str = "
spouts:
  in: {type: generator, dataset: sentences, seed: 3, keys: 500, rate: 5000/s}
bolts:
  words: {type: split, from: in, field: line, into: word, parallelism: 2}
  counts: {type: aggregate, from: words, group_by: [word], compute: {n: count(*)}, tick: 1h, parallelism: 3}
sinks:
  out: {type: file, from: counts, path: out.jsonl}
  seen: {type: file, from: in, path: seen.txt, format: lines}";

fn assert_all_that_was_read_is_counted(scratch: &Scratch) {
    let read = scratch.json("report.json")["records_in"].as_u64().unwrap() as usize;
    let text = generate(Dataset::Sentences, 3, Some(500), read);
    assert!(read > 0 && scratch.read("seen.txt") == text, "{read} records were read");
    assert_same_counts(&counts(&scratch.rows("out.jsonl"), &["word"], "n"), &count_words(&text));
}

#[test]
fn a_signal_finishes_what_was_read() {
    for signal in [Signal::INT, Signal::TERM] {
        let scratch = Scratch::new();
        scratch.manifest(ENDLESS);
        let mut running = scratch.spawn(&["run", "m.yaml", "--report", "report.json"]);
        running.wait_until("records flow", |_| !scratch.lines_so_far("seen.txt").is_empty());
        running.signal(signal);
        running.wait().succeeds();
        assert_all_that_was_read_is_counted(&scratch);
    }
}

#[test]
fn a_duration_finishes_what_was_read() {
    for drain in [&[][..], &["--drain"]] {
        let scratch = Scratch::new();
        scratch
            .run_manifest(ENDLESS, &[&["--duration", "2s", "--report", "report.json"], drain].concat())
            .succeeds();
        assert_all_that_was_read_is_counted(&scratch);
    }
}

#[test]
fn a_topology_that_waits_on_standard_input_stops_too() {
    let scratch = Scratch::new();
    scratch.manifest(
        "spouts: {in: {type: file, path: '-', format: lines}}\n\
         sinks: {out: {type: file, from: in, path: '-', format: lines}}",
    );
    assert_eq!(scratch.spawn(&["run", "m.yaml", "--duration", "200ms"]).wait().succeeds().stdout, "");

    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.feed("one\n");
    running.wait_until("the line comes out", |it| !it.stdout().is_empty());
    running.signal(Signal::INT);
    assert_eq!(running.wait().succeeds().stdout, "one\n");
}

const COPY: &str = "
spouts:
  in: {type: file, path: '-', format: lines}
sinks:
  out: {type: file, from: in, path: out.txt, format: lines}";

#[test]
fn a_stop_leaves_in_a_pipe_all_that_it_does_not_finish() {
    let scratch = Scratch::new();
    scratch.manifest(COPY);
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = scratch.command(&["run", "m.yaml", "--duration", "300ms"]);
    command.stdin(reader.try_clone().unwrap());
    let mut writer = BufWriter::new(writer);
    std::thread::spawn(move || (0..u32::MAX).try_for_each(|number| writeln!(writer, "{number}")));
    assert!(command.output().unwrap().status.success());
    let next = BufReader::new(reader).lines().next().unwrap().unwrap();
    assert_eq!(next, scratch.read("out.txt").lines().count().to_string());
}

#[test]
fn a_stop_keeps_a_last_line_that_has_no_end_yet() {
    let scratch = Scratch::new();
    scratch.manifest(COPY);
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.feed("a\nb");
    running.wait_until("the first line is through", |_| !scratch.lines_so_far("out.txt").is_empty());
    running.signal(Signal::TERM);
    running.wait().succeeds();
    assert_eq!(scratch.read("out.txt"), "a\nb\n");
}

#[test]
fn a_sink_never_replaces_the_file_behind_standard_input() {
    let scratch = Scratch::new();
    scratch.manifest(COPY);
    let input = std::fs::File::open(scratch.write("out.txt", "precious\n")).unwrap();
    let status = scratch.command(&["run", "m.yaml", "--overwrite"]).stdin(input).output().unwrap().status;
    assert_eq!((status.code(), scratch.read("out.txt").as_str()), (Some(2), "precious\n"));
}
