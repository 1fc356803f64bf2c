//! A wrong manifest exits 2 with all its errors at once, each with its file, line and a fix.

use std::fs;

use crate::support::{Scratch, example, pipeline};

/// A comment marks each line that is wrong, with what its error must mention.
const WRONG: &str = "
slo:
  latency: 5 # `5`
  thruput: 10/s # throughput
spouts:
  in: {type: generator, dataset: ids, count: 1}
  typed: {type: file, path: '-', format: json, fields: {id: int46}} # int64
  paced: {type: generator, dataset: ids, rate: 5s} # /s
bolts:
  lost: {type: filter, from: inn, where: id > 0} # Did you mean `in`
  odd: {type: filtre, from: in} # Did you mean `filter`
  keyed: {type: aggregate, from: in, group_by: [idd], compute: {n: count(*)}} # Did you mean `id`
  broken: {type: filter, from: in, where: id >} # not SQL
  unknown: {type: select, from: in, compute: {x: nope + 1}} # nope
  number: {type: filter, from: in, where: id + 1} # `number`
  a: {type: filter, from: b, where: id > 0}
  b: {type: filter, from: a, where: id > 0} # cycle
sinks:
  out: {type: file, from: in, path: out.jsonl}
  extra: {type: count, from: in, colour: red} # colour
  stream: {type: count, from: in.nothing} # in.errors";

/// Each error as its line number and its text, which includes the fix.
fn errors(stderr: &str) -> Vec<(usize, String)> {
    let error = |text: &str| {
        assert!(text.lines().nth(1).is_some_and(|fix| fix.starts_with("  ")), "no fix for {text}");
        (text.split(':').next().unwrap().parse().unwrap(), text.to_owned())
    };
    format!("\n{stderr}").split("\nm.yaml:").skip(1).map(error).collect()
}

#[test]
fn every_error_comes_at_once_from_every_command() {
    let scratch = Scratch::new();
    scratch.manifest(WRONG);
    let manifest = scratch.read("m.yaml");
    let marked = manifest.lines().zip(1..).filter_map(|(text, line)| Some((line, text.split_once(" # ")?.1)));
    let expected: Vec<(usize, &str)> = marked.collect();
    for command in ["run", "validate", "explain"] {
        let finished = scratch.run(&[command, "m.yaml"]).exits_with(2);
        let errors = errors(&finished.stderr);
        for (line, mention) in &expected {
            let found = errors.iter().any(|(at, text)| at == line && text.contains(mention));
            assert!(found, "nothing on line {line} mentions {mention}:\n{}", finished.stderr);
        }
        assert_eq!(errors.len(), expected.len(), "{}", finished.stderr);
        assert_eq!(finished.stdout, "");
    }
    assert!(!scratch.path("out.jsonl").exists());
}

#[test]
fn what_is_no_manifest_is_refused_with_a_place() {
    let scratch = Scratch::new();
    let files: [&[u8]; 7] =
        [b"", b"[]", b"words", b"a: [", b"a:\n\tb: 1", b"\xff\0\x01", b"version: 2\nname: later\n"];
    for content in files {
        scratch.write("m.yaml", content);
        assert!(!errors(&scratch.run(&["validate", "m.yaml"]).exits_with(2).stderr).is_empty());
    }
    scratch.run(&["run", "absent.yaml"]).exits_with(2).says("absent.yaml");
}

#[test]
fn losing_any_line_of_a_manifest_causes_no_panic() {
    let scratch = Scratch::new();
    for name in ["word-count.yaml", "log-counts-kafka.yaml", "lookup.yaml"] {
        let whole = fs::read_to_string(example(name)).unwrap();
        let lines: Vec<&str> = whole.lines().collect();
        for lost in 0..lines.len() {
            scratch.write("m.yaml", [&lines[..lost], &lines[lost + 1..]].concat().join("\n"));
            let finished = scratch.run(&["validate", "m.yaml"]);
            let explained = finished.code == 2 && !errors(&finished.stderr).is_empty();
            assert!(finished.code == 0 || explained, "{name} without line {}: {finished:?}", lost + 1);
        }
    }
}

#[test]
fn deep_sql_runs_or_is_refused_but_never_overflows_the_stack() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", r#"{"id":1}"#);
    for depth in [40, 150, 900, 20_000] {
        let nested = format!("{}id{}", "(".repeat(depth), " + 1)".repeat(depth));
        for expression in [nested, format!("id{}", " + 1".repeat(depth))] {
            let bolt = format!("last: {{type: select, from: in, compute: {{x: {expression}}}}}");
            match scratch.run_manifest(&pipeline("id: int64", &bolt), &["--overwrite"]) {
                finished if finished.code == 0 => assert_eq!(scratch.rows("out.jsonl")[0]["x"], depth + 1),
                finished => drop(finished.exits_with(2).says("m.yaml:4:")),
            }
        }
    }
}

#[test]
fn what_comes_along_from_a_web_page_is_named() {
    let manifest = fs::read_to_string(example("word-count.yaml")).unwrap();
    for (pasted, cause) in [
        (format!("```yaml\n{manifest}```\n"), "remove the lines of ```"),
        (manifest.replacen("name: ", "name:\u{a0}", 1), "no-break"),
        (manifest.replace("  ", "\u{a0}\u{a0}"), "no-break"),
    ] {
        let scratch = Scratch::new();
        scratch.write("m.yaml", pasted);
        scratch.run(&["validate", "m.yaml"]).exits_with(2).says(cause);
    }
}

#[test]
fn a_login_that_is_written_in_one_line_is_not_quoted_back() {
    let scratch = Scratch::new();
    scratch.write(
        "m.yaml",
        "version: 1\nname: t\nsinks: {out: {type: count, from: in}}\nspouts:\n  in: {type: kafka, brokers: 'a:1', \
         topic: t, format: lines, sasl: 'me:hunter2', properties: 'ssl.key.password=hunter2'}",
    );
    let said = scratch.run(&["validate", "m.yaml"]).exits_with(2).says("`sasl` cannot be text").stderr;
    assert!(said.contains("`properties` cannot be text") && !said.contains("hunter2"), "{said}");
}
