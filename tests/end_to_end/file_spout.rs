//! Reading files and standard input, and decoding what is there.

use serde_json::json;

use crate::support::{Scratch, json_lines, pipeline, transform};

const PASS_ON: &str = "last: {type: filter, from: in, where: 'true'}";

#[test]
fn every_type_comes_out_as_it_went_in() {
    let fields = "s: string, b: bool, i: int32, l: int64, f: float64, d: 'decimal(6, 2)', day: date, \
                  at: timestamp, tags: [string], user: {name: string, age: int32}";
    let row = json!({
        "s": "\"a\"\n\\ é 🐋", "b": true, "i": i32::MIN, "l": i64::MAX, "f": 0.1, "d": 1234.56,
        "day": "2024-02-29", "at": "2024-02-29T23:59:58Z", "tags": ["x", null], "user": {"name": "n", "age": 3},
    });
    let rows = [row];
    assert_eq!(transform(fields, PASS_ON, json_lines(&rows)).rows, rows);
}

#[test]
fn timestamps_are_written_in_utc() {
    let rows = transform("at: timestamp", PASS_ON, r#"{"at":"2024-03-01T01:30:00+02:00"}"#).rows;
    assert_eq!(rows, [json!({"at": "2024-02-29T23:30:00Z"})]);
}

#[test]
fn letter_case_unknown_fields_and_the_way_of_saving_do_not_matter() {
    let result = transform("id: int64", PASS_ON, "\u{feff}{\"ID\":1,\"x\":{\"id\":9}}\r\n{\"id\":2}");
    assert_eq!((result.rows, result.dead_letters), (vec![json!({"id": 1}), json!({"id": 2})], vec![]));
}

#[test]
fn a_field_that_no_record_has_raises_a_warning() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", "{\"id\":1}\n".repeat(2000));
    scratch.run_manifest(&pipeline("id: int64, colour: string", PASS_ON), &[]).succeeds().says("`colour`");
}

#[test]
fn a_missing_input_is_named_and_no_output_is_replaced() {
    let scratch = Scratch::new();
    scratch.write("out.jsonl", "precious\n");
    let finished = scratch.run_manifest(&pipeline("id: int64", PASS_ON), &["--overwrite"]).says("in.jsonl");
    assert_ne!(finished.code, 0);
    assert_eq!(scratch.read("out.jsonl"), "precious\n");
}

#[test]
fn a_line_on_standard_input_comes_out_while_the_input_is_still_open() {
    let scratch = Scratch::new();
    scratch.manifest(
        "spouts: {in: {type: file, path: '-', format: lines}}\n\
         sinks: {out: {type: file, from: in, path: '-', format: lines}}",
    );
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.feed("one\ntw");
    running.wait_until("the first line comes out", |it| it.stdout() == "one\n");
    running.feed("o\nthree");
    running.close_input();
    assert_eq!(running.wait().succeeds().stdout, "one\ntwo\nthree\n");
}

#[test]
fn a_paced_spout_ends_after_its_last_step() {
    let scratch = Scratch::new();
    scratch.write("in.txt", "line\n".repeat(1000));
    let manifest = "
spouts:
  in: {type: file, path: in.txt, format: lines, rate: [{for: 500ms, at: 100/s}, {for: 250ms, at: 800/s}]}
sinks:
  out: {type: file, from: in, path: out.txt, format: lines}";
    scratch.run_manifest(manifest, &[]).succeeds();
    assert_eq!(scratch.read("out.txt").lines().count(), 50 + 200);
}
