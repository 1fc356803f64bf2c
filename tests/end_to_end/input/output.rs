//! Tables as a file sink writes them.

use serde_json::json;

use super::{clean_rows, read};
use crate::support::{Finished, Scratch, json_lines};

fn write(scratch: &Scratch, fields: &str, sink: &str) -> Finished {
    let manifest = format!(
        "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{{fields}}}}}}}\n\
         sinks: {{out: {{type: file, from: in, path: out, {sink}}}}}"
    );
    scratch.run_manifest(&manifest, &[])
}

#[test]
fn what_is_written_reads_back_the_same() {
    let fields = "s: string, f: float64, at: timestamp, tags: [string], user: {age: int32}";
    let rows = [
        json!({"s": "a,\t\"b\"\n", "f": -0.125, "at": "2024-02-29T23:59:58Z", "tags": ["x"], "user": {"age": 3}}),
        json!({"s": null, "f": null, "at": null, "tags": null, "user": null}),
    ];
    for format in ["csv", "tsv"] {
        let scratch = Scratch::new();
        scratch.write("in.jsonl", json_lines(&rows));
        write(&scratch, fields, &format!("format: {format}")).succeeds();
        assert_eq!(
            clean_rows(read(&format!("format: {format}, fields: {{{fields}}}"), scratch.read("out"))),
            rows
        );
    }
}

#[test]
fn the_header_is_written_once_and_must_fit() {
    let scratch = Scratch::new();
    for input in ["", r#"{"a":1,"b":"x"}"#, r#"{"a":2}"#] {
        scratch.write("in.jsonl", input);
        write(&scratch, "a: int64, b: string", "format: csv, if_exists: append").succeeds();
    }
    write(&scratch, "a: int64", "format: csv, if_exists: append").exits_with(2).says("the header `a`");
    assert_eq!(scratch.read("out"), "a,b\n1,x\n2,\n");
}

#[test]
fn text_can_be_kept_from_running_as_a_formula() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", json_lines(&["=1+1", " @x", "a;=b", "c-d"].map(|s| json!({"s": s, "n": -1}))));
    write(&scratch, "s: string, n: int64", "format: csv, escape_formulas: true").succeeds();
    assert_eq!(scratch.read("out"), "s,n\n\"'=1+1\",-1\n\"' @x\",-1\n\"a;=b\",-1\nc-d,-1\n");
}

#[test]
fn an_updating_stream_marks_rows_that_are_gone() {
    let scratch = Scratch::new();
    scratch.manifest(
        "spouts: {in: {type: file, path: '-', format: lines}}\n\
         bolts: {n: {type: aggregate, from: in, group_by: [line], compute: {n: count(*)}},
                 by: {type: route, from: n, streams: {once: n = 1}}}\n\
         sinks: {out: {type: file, from: by.once, path: '-', format: csv}}",
    );
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    running.feed("a\n");
    running.wait_until("the first count comes out", |it| it.stdout().lines().count() == 2);
    running.feed("a\n");
    running.close_input();
    assert_eq!(running.wait().succeeds().stdout, "line,n,_deleted\na,1,false\na,,true\n");
}
