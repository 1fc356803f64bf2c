//! A bad record is counted and reported with its place, and the rest go on.

use serde_json::Value;

use crate::support::{Scratch, integers, pipeline, transform};

const PASS_ON: &str = "last: {type: select, from: in, fields: [id]}";
const ONE_BAD: &str = "{\"id\":1}\n{\"id\":2}\nnot json\n{\"id\":4}\n";

#[track_caller]
fn assert_is_the_third_line(letters: &[Value]) {
    let [letter] = letters else { panic!("there should be one dead letter: {letters:?}") };
    assert_eq!([&letter["component"], &letter["place"], &letter["record"]], ["in", "in.jsonl:3", "not json"]);
    assert!(!letter["reason"].as_str().unwrap().is_empty());
}

#[test]
fn unrouted_they_are_printed() {
    let result = transform("id: int64", PASS_ON, ONE_BAD);
    assert_eq!(integers(&result.rows, "id"), [1, 2, 4]);
    assert_is_the_third_line(&result.dead_letters);
}

#[test]
fn with_a_state_folder_they_are_kept_there() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", ONE_BAD);
    let flags = ["--state-dir", "state", "--report", "report.json"];
    let finished = scratch.run_manifest(&pipeline("id: int64", PASS_ON), &flags).succeeds();
    assert_is_the_third_line(&scratch.rows("state/dead-letters.jsonl"));
    assert!(!finished.stderr.contains("not json"));
    assert_eq!(scratch.json("report.json")["dead_letters"], 1);
}

#[test]
fn routed_they_go_to_their_stream_alone() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", ONE_BAD);
    let manifest = "
spouts:
  in: {type: file, path: in.jsonl, format: json, fields: {id: int64}}
sinks:
  out: {type: file, from: in, path: out.jsonl}
  bad: {type: file, from: in.errors, path: bad.jsonl}";
    let finished = scratch.run_manifest(manifest, &["--report", "report.json"]).succeeds();
    assert_is_the_third_line(&scratch.rows("bad.jsonl"));
    assert!(!finished.stderr.contains("not json"));
    assert_eq!(scratch.json("report.json")["dead_letters"], 1);
}

#[test]
fn each_kind_of_bad_record_costs_only_itself() {
    let deep = format!(r#"{{"id":1,"other":{}"#, "[".repeat(100_000));
    let bad: [&[u8]; 9] = [
        br#"{"id":"seven"}"#,
        br#"{"id":1.5}"#,
        br#"{"id":9223372036854775808}"#,
        br#"{"id":[1]}"#,
        br#"{"id":1"#,
        br#"{"id":1} {"id":2}"#,
        b"[1]",
        b"\xff\xfe\0",
        deep.as_bytes(),
    ];
    let with_a_good_one =
        |(bad, id): (&&[u8], i64)| [bad, format!("\n{{\"id\":{id}}}\n").as_bytes()].concat();
    let result =
        transform("id: int64", PASS_ON, Vec::from_iter(bad.iter().zip(0..).flat_map(with_a_good_one)));
    assert_eq!(integers(&result.rows, "id"), Vec::from_iter(0..9));
    assert_eq!(result.dead_lines(), Vec::from_iter((1..18).step_by(2)));
}

#[test]
fn places_stay_right_over_many_blocks() {
    let is_bad = |line: &u64| line.is_multiple_of(9973);
    let line = |line| if is_bad(&line) { "?\n".to_owned() } else { format!("{{\"id\":{line}}}\n") };
    let result = transform("id: int64", PASS_ON, (1..=200_000).map(line).collect::<String>());
    assert_eq!(result.dead_lines(), Vec::from_iter((1..=200_000).filter(is_bad)));
    assert_eq!(result.rows.len() + result.dead_letters.len(), 200_000);
}
