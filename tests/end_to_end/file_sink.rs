//! A file sink keeps the input's order, and destroys nothing unless it is told to.

use std::fs;

use orientstream_datasets::Dataset;

use crate::support::{Scratch, generate};

fn copying(sink_keys: &str) -> String {
    format!(
        "spouts: {{in: {{type: file, path: in.txt, format: lines}}}}\n\
         sinks: {{out: {{type: file, from: in, format: lines, {sink_keys}}}}}"
    )
}

fn with_input_and(output: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.txt", "new\n");
    scratch.write("out.txt", output);
    scratch
}

#[test]
fn raw_records_keep_their_bytes_and_order_at_high_parallelism() {
    let scratch = Scratch::new();
    let logs = generate(Dataset::Logs, 4, None, 60_000);
    scratch.write("in.jsonl", &logs);
    let manifest = "
spouts:
  in: {type: file, path: in.jsonl, format: json, fields: {severity: string}, raw: whole, parallelism: 8}
bolts:
  loud: {type: filter, from: in, where: severity <> 'debug', parallelism: 16}
  bytes: {type: select, from: loud, fields: [whole], parallelism: 5}
sinks:
  out: {type: file, from: bytes, path: out.jsonl, format: raw}
tuning: {mode: off, limits: {threads: 8}}";
    scratch.run_manifest(manifest, &[]).succeeds();
    let expected = logs.lines().filter(|log| !log.contains(r#""severity":"debug""#));
    assert!(scratch.read("out.jsonl").lines().eq(expected));
}

#[test]
fn a_file_with_content_is_refused() {
    let scratch = with_input_and("old\n");
    scratch.run_manifest(&copying("path: out.txt"), &[]).exits_with(2).says("out.txt").says("--overwrite");
    assert_eq!(scratch.read("out.txt"), "old\n");
}

#[test]
fn a_file_is_replaced_or_appended_to_on_request() {
    let cases: [(&str, &str, &[&str], &str); 6] = [
        ("", "", &[], "new\n"),
        ("old and longer\n", "", &["--overwrite"], "new\n"),
        ("old and longer\n", ", if_exists: replace", &[], "new\n"),
        ("old\n", ", if_exists: append", &[], "old\nnew\n"),
        ("old\n", ", if_exists: append", &["--overwrite"], "old\nnew\n"),
        ("unfinished", ", if_exists: append", &[], "unfinished\nnew\n"),
    ];
    for (before, key, flags, after) in cases {
        let scratch = with_input_and(before);
        scratch.run_manifest(&copying(&format!("path: out.txt{key}")), flags).succeeds();
        assert_eq!(scratch.read("out.txt"), after, "{key} {flags:?}");
    }
}

#[test]
fn an_input_is_never_written_under_any_name() {
    let scratch = with_input_and("");
    std::os::unix::fs::symlink("in.txt", scratch.path("soft")).unwrap();
    fs::hard_link(scratch.path("in.txt"), scratch.path("hard")).unwrap();
    for path in ["in.txt", "./in.txt", "soft", "hard", "m.yaml"] {
        scratch.run_manifest(&copying(&format!("path: {path}")), &["--overwrite"]).exits_with(2).says(path);
    }
    scratch.run_manifest(&copying("path: out.txt"), &["--report", "in.txt"]).exits_with(2);
    assert_eq!(scratch.read("in.txt"), "new\n");
}

#[test]
fn two_sinks_cannot_share_a_file() {
    let manifest = "
spouts:
  in: {type: file, path: in.txt, format: lines}
sinks:
  a: {type: file, from: in, path: same.jsonl}
  b: {type: file, from: in, path: ./same.jsonl}";
    with_input_and("").run_manifest(manifest, &[]).exits_with(2).says("same.jsonl");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_fails_the_run() {
    with_input_and("").run_manifest(&copying("path: /dev/full"), &[]).exits_with(1).says("/dev/full");
}

#[test]
fn a_table_is_known_by_its_name_unless_a_format_is_given() {
    let (table, json) = ("line\nnew\n", "{\"line\":\"new\"}\n");
    for (name, keys, expected) in
        [("a.CSV", "", table), ("a.tsv", "", table), ("a.csv", ", format: json", json), ("a.txt", "", json)]
    {
        let scratch = with_input_and("");
        let manifest = copying(&format!("path: {name}{keys}")).replace("from: in, format: lines", "from: in");
        scratch.run_manifest(&manifest, &[]).succeeds();
        assert_eq!(scratch.read(name), expected);
    }
}
