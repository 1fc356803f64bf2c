//! Stored state: damage to it, edits around it, and the processes that use it.

mod damage;
mod format_1;
mod memory;
mod places;
mod s3;
mod savepoints;
mod supervision;
mod upgrades;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use crate::support::{Finished, Running, Scratch, assert_same_counts, count_words, counts, parse_rows};

/// Counts the lines of `in.txt` into `out.jsonl`.
const COUNTING: &str = "
checkpoints: {interval: 20ms}
tuning: {mode: off, limits: {threads: 2}}
spouts:
  in: {type: file, path: in.txt, format: lines}
bolts:
  counts: {type: aggregate, from: in, group_by: [line], compute: {n: count(*)}}
sinks:
  out: {type: file, from: counts, path: out.jsonl}";
const RUN: [&str; 4] = ["run", "m.yaml", "--state-dir", "state"];
/// Enough for state to need files of its own.
const KEYS: usize = 8000;

/// A folder with [`COUNTING`], after `edits`, and no input yet.
fn counting(edits: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.txt", "");
    scratch.edit(edits);
    scratch
}

fn following(edits: &[(&str, &str)]) -> Scratch {
    counting(&[&[("format: lines", "format: lines, follow: true")], edits].concat())
}

impl Scratch {
    fn edit(&self, edits: &[(&str, &str)]) {
        self.manifest(&edits.iter().fold(COUNTING.to_owned(), |manifest, (old, new)| {
            assert!(manifest.contains(old), "the manifest has no `{old}`");
            manifest.replace(old, new)
        }));
    }

    fn add_keys(&self, keys: usize) {
        let lines: String = (0..keys).map(|key| format!("key-number-{key}\n")).collect();
        let mut input = std::fs::OpenOptions::new().append(true).open(self.path("in.txt")).unwrap();
        input.write_all(lines.as_bytes()).unwrap();
    }

    #[track_caller]
    fn resume(&self, flags: &[&str]) -> Finished {
        self.run(&[&RUN, flags].concat())
    }

    fn expected_counts(&self) -> BTreeMap<String, i64> {
        count_words(&self.read("in.txt"))
    }

    #[track_caller]
    fn await_counts(&self, running: &mut Running) {
        let (expected, mut seen) = (self.expected_counts(), None);
        running.wait_until("all is counted", |_| {
            let text = self.lines_so_far("out.jsonl");
            seen.replace(text.len()) != Some(text.len())
                && counts(&parse_rows(&text), &["line"], "n") == expected
        });
    }

    /// Each key's count only ever rises, and ends right.
    #[track_caller]
    fn assert_counted_once(&self) {
        let mut latest = BTreeMap::new();
        for row in self.rows("out.jsonl") {
            let count = row["n"].as_i64().unwrap();
            let before = latest.insert(row["line"].as_str().unwrap().to_owned(), count);
            assert!(before < Some(count), "{row} follows a count of {before:?}");
        }
        assert_same_counts(&latest, &self.expected_counts());
    }

    /// Oldest first.
    fn stored(&self, extension: &str) -> Vec<PathBuf> {
        let all =
            std::fs::read_dir(self.path("state/checkpoints")).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> =
            all.filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
        files.sort();
        files
    }
}

#[test]
fn a_finished_job_run_again_adds_only_what_is_new() {
    let scratch = counting(&[]);
    scratch.add_keys(KEYS);
    scratch.resume(&[]).succeeds();
    let output = scratch.read("out.jsonl");
    scratch.resume(&["--overwrite"]).succeeds().says("resumed from checkpoint");
    assert!(scratch.read("out.jsonl") == output);
    scratch.add_keys(10);
    scratch.resume(&[]).succeeds();
    assert_eq!(scratch.read("out.jsonl").lines().count(), output.lines().count() + 10);
    scratch.assert_counted_once();
}

#[test]
fn only_changes_are_written_and_old_files_go() {
    let scratch = following(&[]);
    let mut running = scratch.spawn(&RUN);
    for _ in 0..12 {
        scratch.add_keys(KEYS);
        scratch.await_counts(&mut running);
    }
    running.signal(rustix::process::Signal::TERM);
    running.wait().succeeds();
    scratch.add_keys(5);
    scratch.edit(&[]);
    scratch.resume(&["--report", "report.json"]).succeeds();
    scratch.assert_counted_once();

    let all_keys = scratch.read("in.txt").len() as u64 / 12;
    let bytes = |path: &PathBuf| path.metadata().unwrap().len();
    let checkpoints = &scratch.json("report.json")["checkpoints"];
    let records: u64 = scratch.stored("checkpoint").iter().map(bytes).max().unwrap();
    let most_written = checkpoints["completed"].as_u64().unwrap() * (records + 1000);
    assert!(
        checkpoints["written_bytes"].as_u64().unwrap() <= most_written && records < all_keys,
        "{checkpoints}"
    );
    assert_eq!(scratch.stored("checkpoint").len(), 2);
    assert!(scratch.stored("state").iter().map(bytes).sum::<u64>() < 8 * all_keys);
}

#[test]
fn the_tuned_configuration_comes_back_within_the_new_bounds() {
    let tuned = |bounds: &str| {
        [("mode: off", "mode: scale_up".to_owned()), ("[line],", format!("[line], parallelism: {bounds},"))]
    };
    let scratch = counting(&[]);
    let executors_with = |bounds| {
        scratch.edit(&tuned(bounds).each_ref().map(|(old, new)| (*old, new.as_str())));
        scratch.add_keys(100);
        scratch.resume(&["--report", "report.json"]).succeeds();
        scratch.json("report.json")["timeline"][0]["parallelism"]["counts"].as_u64().unwrap()
    };
    assert_eq!(["{max: 8, start: 5}", "{max: 8}", "{max: 3}", "7"].map(executors_with), [5, 5, 3, 7]);
    scratch.assert_counted_once();
}
