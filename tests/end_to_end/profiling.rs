//! `profile` on real runs, and what is done with a topology's samples.

mod models;
mod samples;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::broker::{Topic, brokers};
use crate::support::{Scratch, parse_rows};

const WORDS: &str = "
version: 1
name: words
params: {keys: 10}
spouts:
  sentences: {type: generator, dataset: sentences, keys: '${keys}', rate: 7/s}
bolts:
  words: {type: split, from: sentences, field: line, into: word}
  counts: {type: aggregate, from: words, group_by: [word], compute: {count: count(*)}}
sinks:
  out: {type: file, from: counts, path: out.jsonl, format: json, if_exists: replace}
";

/// Runs a command line that must succeed, with `--json`.
#[track_caller]
fn ask(scratch: &Scratch, line: &str) -> Value {
    serde_json::from_str(&text(scratch, &format!("{line} --json"))).unwrap()
}

#[track_caller]
fn text(scratch: &Scratch, line: &str) -> String {
    scratch.run(&Vec::from_iter(line.split(' '))).succeeds().stdout
}

#[track_caller]
fn refused(scratch: &Scratch, line: &str, why: &str) {
    scratch.run(&Vec::from_iter(line.split(' '))).exits_with(2).says(why);
}

fn trials(scratch: &Scratch) -> Vec<Value> {
    let rows = parse_rows(&text(scratch, "samples export --store state --json"));
    rows.into_iter().map(|row| row["trial"].clone()).collect()
}

#[test]
fn a_profile_varies_what_it_is_told_resumes_and_leaves_the_sink_alone() {
    let scratch = Scratch::new();
    scratch.write("words.yaml", WORDS);
    scratch.write("out.jsonl", "precious\n");
    let line =
        "profile words.yaml --state-dir state --rates 100/s,300/s --vary keys=10,1000 --trial-length 5s";
    assert_eq!(ask(&scratch, &format!("{line} --trials 2"))["added"], 2);
    assert_eq!(
        ask(&scratch, &format!("{line} --trials 3")),
        json!({"topology": "words", "added": 1, "trials": 3})
    );

    let trials = trials(&scratch);
    let different =
        |at: &str| BTreeSet::from_iter(trials.iter().map(|it| it.pointer(at).unwrap().to_string()));
    assert_eq!(different("/scenario").len(), 3);
    assert_eq!(different("/scenario/params/keys").len(), 2);
    // A row has the rate that really arrived, which a slow start can lower.
    let rates = Vec::from_iter(trials.iter().map(|it| it["scenario"]["rate"].as_f64().unwrap()));
    assert!(rates.iter().any(|rate| [100.0, 300.0].contains(rate)), "{rates:?}");
    assert!(
        trials.iter().all(|it| it["memory_bytes"].as_f64() > Some(1e6) && it["cores"].as_f64() > Some(0.0))
    );
    assert_eq!(scratch.read("out.jsonl"), "precious\n");
    let mut kept = std::fs::read_dir(scratch.path("state")).unwrap();
    assert!(kept.all(|file| file.unwrap().file_name().to_string_lossy().starts_with("sidecar.db")));
}

#[test]
fn what_cannot_be_profiled_is_refused_with_the_cause() {
    let scratch = Scratch::new();
    let generator = "generator, dataset: sentences, keys: '${keys}'";
    scratch.write("words.yaml", WORDS);
    scratch.write("piped.yaml", WORDS.replace(generator, "file, path: '-', format: lines"));
    scratch.write("short.yaml", WORDS.replace("rate: 7/s", "count: 5"));
    refused(&scratch, "profile words.yaml --state-dir state --vary keys=10,many", "words.yaml:6:");
    refused(&scratch, "profile words.yaml --state-dir state --vary kyes=1,2", "`keys`");
    refused(&scratch, "profile words.yaml --state-dir state --budget 1s", "no time for a trial");
    refused(&scratch, "profile piped.yaml --state-dir state", "give it a file");
    assert!(!scratch.path("state").exists());
    scratch
        .run(&["profile", "short.yaml", "--state-dir=state"])
        .exits_with(1)
        .says("unpaced, it reads")
        .says("ran out");
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_profile_replays_a_topic_and_moves_no_group() {
    let (scratch, input, output) =
        (Scratch::new(), Topic::fresh("profiled", 1), Topic::fresh("untouched", 1));
    input.produce((0..30_000).map(|number| format!("{{\"n\":{number}}}")));
    let (at, from, to) = (brokers(), &input.name, &output.name);
    let manifest = format!(
        "version: 1\nname: copy\n\
         spouts: {{numbers: {{type: kafka, brokers: '{at}', topic: {from}, group: {from}, start: latest, fields: {{n: int64}}}}}}\n\
         sinks: {{out: {{type: kafka, from: numbers, brokers: '{at}', topic: {to}, format: json}}}}\n"
    );
    scratch.write("copy.yaml", manifest);
    ask(&scratch, "profile copy.yaml --state-dir state --rates 200/s --trials 1 --trial-length 8s");

    let trial = &trials(&scratch)[0];
    assert_eq!(trial["scenario"]["rate"], 200.0);
    assert!(trial["busy"]["numbers"].as_f64() > Some(0.0), "{trial}");
    assert_eq!(output.end_offsets().unwrap(), [0]);
    for group in [from.as_str(), "orientstream.profile"] {
        assert_eq!(input.committed_by(group)().unwrap(), [None]);
    }

    scratch.write("load.csv", "2026-01-05 00:00,10\n2026-01-05 01:00,100\n");
    scratch.run(&["simulate", "copy.yaml", "--trace=load.csv"]).exits_with(2).says("the input ran out");
}
