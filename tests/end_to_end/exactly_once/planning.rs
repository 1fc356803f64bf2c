//! Each sink gets the best guarantee that it allows, and one that is written is kept or refused.

use serde_json::{Value, json};

use crate::support::Scratch;

const MIXED: &str = "
spouts:
  made: {type: generator, dataset: ids, count: 1}
  typed: {type: file, path: '-', format: lines}
bolts:
  words: {type: split, from: typed, field: line, into: word}
sinks:
  file: {type: file, from: made, path: out.jsonl}
  topic: {type: kafka, from: made, brokers: 'localhost:1', topic: a}
  shown: {type: file, from: made, path: '-'}
  device: {type: file, from: made, path: /dev/null}
  heard: {type: file, from: words, path: heard.jsonl}";

const PLAIN: &str = "
spouts: {made: {type: generator, dataset: ids, count: 1}}
sinks: {out: {type: file, from: made, path: out.jsonl}}";

fn explained(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.run(&["explain", "m.yaml", "--json"]).succeeds().stdout).unwrap()
}

#[test]
fn explain_shows_what_each_sink_gets_with_state_and_without() {
    let scratch = Scratch::new();
    scratch.manifest(MIXED);
    let explanation = explained(&scratch);
    let sinks = explanation["operators"].as_array().unwrap().iter().filter(|it| !it["guarantee"].is_null());
    let found: Value =
        sinks.map(|it| json!([it["id"], it["guarantee"], it["guarantee_without_state"]])).collect();
    let expected = json!([
        ["file", "exactly_once", "at_least_once"],
        ["topic", "exactly_once", "at_least_once"],
        ["shown", "at_least_once", "at_least_once"],
        ["device", "at_least_once", "at_least_once"],
        ["heard", "best_effort", "best_effort"],
    ]);
    assert_eq!(found, expected);
    let text = scratch.run(&["explain", "m.yaml"]).succeeds().stdout;
    for line in ["exactly_once with --state-dir, at_least_once without", "since it is fed by `typed`"] {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn the_checkpoint_interval_comes_from_the_slo_where_output_waits_for_it() {
    let scratch = Scratch::new();
    let cases = [
        ("slo: {latency: 2s}", 0.6),
        ("guarantee: at_least_once", 1.0),
        ("checkpoints: {interval: 50ms}", 0.05),
    ];
    for (policy, seconds) in cases {
        scratch.manifest(&format!("{policy}{PLAIN}"));
        assert_eq!(explained(&scratch)["checkpoint_interval_seconds"], seconds);
    }
}

#[test]
fn a_written_guarantee_that_a_sink_cannot_keep_is_refused() {
    let scratch = Scratch::new();
    for (guarantee, refused) in [("exactly_once", 3), ("at_least_once", 1)] {
        scratch.manifest(&format!("guarantee: {guarantee}{MIXED}"));
        let run = scratch.run(&["validate", "m.yaml"]).exits_with(2);
        let said =
            run.says(&format!("`heard` cannot keep `{guarantee}`, because it is fed by `typed`")).stderr;
        assert_eq!(said.matches("m.yaml:3:12").count(), refused, "{said}");
        assert_eq!(said.contains("standard output") && said.contains("a pipe or a device"), refused == 3);
    }
}

#[test]
fn exactly_once_needs_a_state_folder_only_to_run() {
    let scratch = Scratch::new();
    scratch.run_manifest(&format!("guarantee: exactly_once{PLAIN}"), &[]).exits_with(2).says("--state-dir");
    assert!(!scratch.path("out.jsonl").exists());
    scratch.run(&["validate", "m.yaml"]).succeeds();
    scratch.run(&["run", "m.yaml", "--state-dir", "state"]).succeeds();
    assert_eq!(scratch.rows("out.jsonl").len(), 1);
}

#[test]
fn an_interval_that_output_cannot_wait_for_is_refused() {
    let (scratch, rare) =
        (Scratch::new(), format!("checkpoints: {{interval: 3s}}\nslo: {{latency: 2s}}{PLAIN}"));
    scratch.run_manifest(&rare, &["--state-dir", "state"]).exits_with(2).says("up to 3s").says("SLO is 2s");
    scratch.run_manifest(&format!("guarantee: at_least_once\n{rare}"), &["--state-dir", "state"]).succeeds();
    scratch.manifest(&format!("checkpoints: {{interval: 10m}}\nslo: {{latency: 1h}}{MIXED}"));
    scratch.run(&["validate", "m.yaml"]).exits_with(2).says("transaction would stay open");
}
