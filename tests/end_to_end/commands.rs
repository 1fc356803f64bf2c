//! `validate`, `explain`, and the command line's own errors.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Running, Scratch, example};

#[test]
fn every_manifest_that_ships_is_valid() {
    for folder in ["topologies", "tests/examples"] {
        let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path().display().to_string());
        let manifests: Vec<String> = paths.filter(|path| path.ends_with(".yaml")).collect();
        assert!(manifests.len() >= 3, "{folder} has only {manifests:?}");
        for manifest in &manifests {
            Scratch::new().run(&["validate", manifest]).succeeds();
        }
    }
}

#[test]
fn explain_shows_the_dag_with_its_inferred_groupings_and_fields() {
    let (scratch, manifest) = (Scratch::new(), example("word-count.yaml"));
    let text = scratch.run(&["explain", &manifest, "--set", "output=out.jsonl"]).succeeds().stdout;
    for expected in ["sentences", "words", "fields(word)", "count int64"] {
        assert!(text.contains(expected), "no `{expected}` in:\n{text}");
    }
    assert!(!scratch.path("out.jsonl").exists());

    let json = scratch.run(&["explain", &manifest, "--json"]).succeeds().stdout;
    let explanation: Value = serde_json::from_str(&json).unwrap();
    let ids: Value = explanation["operators"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(ids, json!(["sentences/read", "sentences", "words", "counts/combine", "counts", "out"]));
}

#[test]
fn validate_gives_its_problems_as_json() {
    let finished =
        Scratch::new().run(&["validate", &example("word-count.yaml"), "--set", "inptu=x", "--json"]);
    let answer: Value = serde_json::from_str(&finished.exits_with(2).stdout).unwrap();
    let problem = &answer["problems"][0];
    assert!(problem["line"].is_u64() && problem["fix"].as_str().unwrap().contains("`input`"), "{answer}");
}

#[test]
fn wrong_usage_exits_2_and_names_the_culprit() {
    let scratch = Scratch::new();
    scratch.manifest(
        "spouts: {in: {type: generator, dataset: ids, count: 1}}\nsinks: {out: {type: count, from: in}}",
    );
    for [flag, value] in [["--duration", "5"], ["--tuning", "fast"], ["--set", "bare"], ["--colour", "red"]] {
        scratch.run(&["run", "m.yaml", flag, value]).exits_with(2).says(flag);
    }
    scratch.run(&["fly"]).exits_with(2).says("fly");
}

#[test]
fn a_secret_is_used_and_never_shown() {
    const SECRET: &str = "hunter22";
    let scratch = Scratch::new();
    scratch.write(SECRET, "{\"id\":1}\nbad\n");
    scratch.manifest(
        "spouts: {in: {type: file, path: '${env:TEST_SECRET}', format: json, fields: {id: int64}}}\n\
         sinks: {out: {type: file, from: in, path: out.jsonl}}",
    );
    for arguments in [&["explain", "m.yaml"][..], &["run", "m.yaml", "--report", "report.json"]] {
        let mut command = scratch.command(arguments);
        command.env("TEST_SECRET", SECRET);
        let finished = Running::start(command).wait().succeeds();
        assert!(!format!("{finished:?}").contains(SECRET), "{finished:?}");
    }
    assert_eq!(scratch.rows("out.jsonl"), [json!({"id": 1})]);
    assert!(!scratch.read("report.json").contains(SECRET));
    scratch.run(&["run", "m.yaml", "--overwrite"]).exits_with(2).says("TEST_SECRET");
}
