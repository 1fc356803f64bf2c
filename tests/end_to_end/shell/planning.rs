//! What is settled before any program starts.

use orientstream_components::{Confinement, Options, load};
use serde_json::{Value, json};

use crate::support::{Scratch, pipeline};

const SHELL: &str = "type: shell, command: [touch, started], fields: {n: int64}";
const PYTHON: &str = "type: python, path: f.py, python: ./start.sh, fields: {n: int64}";

fn with_bolt(keys: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", "{\"n\": 1}\n");
    scratch.manifest(&pipeline("n: int64", &format!("last: {{from: in, {keys}}}")));
    scratch
}

#[test]
fn a_child_that_may_keep_state_is_not_tuned_and_validate_warns() {
    let range = "parallelism: {start: 2, max: 8}";
    for kind in [SHELL, PYTHON] {
        for (keys, is_pinned) in [
            ("grouping: shuffle", false),
            ("grouping: {fields: [n]}", true),
            ("grouping: {partial_key: [n]}", true),
            ("grouping: {fields: [n]}, stateless: true", false),
            ("stateless: false", true),
        ] {
            let scratch = with_bolt(&format!("{kind}, {range}, {keys}"));
            let said = scratch.run(&["validate", "m.yaml"]).succeeds().stderr;
            assert_eq!(
                said.contains("warning: bolt `last` may keep state") && said.contains("crash"),
                is_pinned
            );
            let explained = scratch.run(&["explain", "m.yaml", "--json"]).succeeds().stdout;
            let explained: Value = serde_json::from_str(&explained).unwrap();
            let (min, max) = if is_pinned { (2, 2) } else { (1, 8) };
            assert_eq!(explained["operators"][2]["parallelism"], json!({"min": min, "max": max, "start": 2}));
            assert!(!scratch.path("started").exists());
        }
    }
}

#[test]
fn where_programs_are_forbidden_each_component_that_starts_one_is_refused() {
    let scratch = Scratch::new();
    let manifest = scratch.manifest(&format!(
        "spouts: {{a: {{{SHELL}}}}}\nbolts: {{b: {{from: a, {SHELL}}}, c: {{from: b, {PYTHON}}}}}\n\
         sinks: {{out: {{type: count, from: c}}}}"
    ));
    assert!(load(&manifest, &Options::default()).is_ok());
    let confinement =
        Confinement { folders: vec![scratch.path("").canonicalize().unwrap()], ..Confinement::default() };
    let Err(rejected) =
        load(&manifest, &Options { confinement: Some(confinement.into()), ..Options::default() })
    else {
        panic!("it was planned")
    };
    let messages: Vec<String> = rejected.problems.into_iter().map(|problem| problem.message).collect();
    let refusal = |title| format!("{title} starts a program, which the server does not allow");
    assert_eq!(messages, ["spout `a`", "bolt `b`", "bolt `c`"].map(refusal));
    assert!(!scratch.path("started").exists());
}

#[test]
fn bad_keys_are_refused_with_a_fix() {
    for (keys, problem) in [
        ("type: shell, command: python3 split.py", "write it as a list"),
        ("type: shell, command: []", "names no program"),
        ("type: shell, command: [x], env: {'A=B': c}", "cannot set the variable `A=B`"),
        ("type: shell, command: [x], streams: {default: {n: int64}}", "cannot name a stream `default`"),
        ("type: shell, command: [x], config: [a]", "`config` cannot be a list"),
        ("type: python, path: f.py, fields: {}", "has no `fields`"),
        ("type: python, path: out.jsonl, fields: {n: int64}", "which bolt `last` reads"),
    ] {
        with_bolt(keys).run(&["validate", "m.yaml"]).exits_with(2).says(problem);
    }
}

#[test]
fn a_program_that_is_not_there_is_named() {
    let run = with_bolt("type: shell, command: [./absent]").run(&["run", "m.yaml"]);
    run.exits_with(1)
        .says("`last`: cannot start")
        .says("absent`: it is not on the PATH, or there is no such file");
}
