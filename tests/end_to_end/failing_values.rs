//! A value that cannot be computed costs its record, and leaves nothing wrong behind.

use serde_json::json;

use crate::support::{Running, Scratch, example, last_rows, parse_rows, transform};

#[test]
fn a_function_that_panics_costs_one_record() {
    let bolts = r#"last: {type: select, from: in, compute: {padded: "rpad(s, a)"}}"#;
    let result = transform("a: int64, s: string", bolts, "{\"a\":-2,\"s\":\"x\"}\n{\"a\":2,\"s\":\"x\"}\n");
    assert_eq!((result.dead_lines(), result.rows), (vec![1], vec![json!({"padded": "x "})]));
}

#[test]
fn a_key_whose_result_fails_does_not_keep_its_last_answer() {
    let in_the_aggregate = "  last: {type: aggregate, from: in, group_by: k, compute: {share: 10 / sum(a)}}";
    let after_it = "  sums: {type: aggregate, from: in, group_by: k, compute: {total: sum(a)}}
  last: {type: select, from: sums, fields: [k], compute: {share: 10 / total}}";
    for bolts in [in_the_aggregate, after_it] {
        let scratch = Scratch::new();
        scratch.manifest(&format!(
            "slo: {{latency: 50ms}}
spouts:
  in: {{type: file, path: '-', format: json, fields: {{k: string, a: int64}}}}
bolts:
{bolts}
sinks:
  out: {{type: file, from: last, path: '-'}}"
        ));
        let mut running = scratch.spawn(&["run", "m.yaml"]);
        running.feed("{\"k\":\"a\",\"a\":1}\n{\"k\":\"b\",\"a\":5}\n");
        running.wait_until("both keys have an answer", |running| running.stdout().lines().count() == 2);
        running.feed("{\"k\":\"a\",\"a\":-1}\n");
        running.close_input();
        let rows = parse_rows(&running.wait().succeeds().says("Divide by zero").stdout);
        assert_eq!(Vec::from_iter(last_rows(&rows, &["k"]).into_values()), [json!({"k": "b", "share": 2})]);
    }
}

#[test]
fn a_reader_of_errors_hears_of_fields_that_nothing_uses() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", "{\"a\":1}\n{\"a\":\"zz\"}\n");
    let body = "
spouts:
  in: {type: file, path: in.jsonl, format: json, fields: {a: int64}}
sinks:
  bad: {type: file, from: in.errors, path: bad.jsonl}";
    scratch.run_manifest(body, &[]).succeeds();
    assert_eq!(
        Vec::from_iter(scratch.rows("bad.jsonl").iter().map(|row| row["place"].clone())),
        ["in.jsonl:2"]
    );
}

#[test]
fn a_computed_dead_letter_shows_no_secret() {
    let scratch = Scratch::new();
    scratch.manifest(
        r#"
spouts:
  in: {type: generator, dataset: ids, count: 1}
bolts:
  counts: {type: aggregate, from: in, group_by: id, compute: {n: count(*)}}
  tagged: {type: select, from: counts, fields: [id, n], compute: {token: "'${env:TOKEN}'"}}
  last: {type: select, from: tagged, fields: [id, token], compute: {share: n / id}}
sinks:
  out: {type: count, from: last}"#,
    );
    let mut command = scratch.command(&["run", "m.yaml"]);
    command.env("TOKEN", "hunter2secret");
    let said = Running::start(command).wait().succeeds().says("${env:TOKEN}").stderr;
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn wrong_constants_and_syntax_are_found_at_validation_even_behind_another_problem() {
    let scratch = Scratch::new();
    scratch.manifest(
        r#"
spouts:
  in: {type: generator, dataset: logs}
bolts:
  a: {type: select, from: in, compute: {x: code + 1 / 0}}
  b: {type: filter, from: in, where: "host ~ '('"}
  c: {type: filter, from: a, where: "x >"}
sinks:
  out: {type: count, from: b}"#,
    );
    let refused = scratch.run(&["validate", "m.yaml"]).exits_with(2);
    refused
        .says("Divide by zero")
        .says("bolt `b` has SQL")
        .says("bolt `c` has an expression that is not SQL");
}

#[test]
fn input_that_is_newest_first_is_called_out() {
    let scratch = Scratch::new();
    let order =
        |minute| format!("{{\"placed_at\":\"2024-01-01T10:{minute:02}:00Z\",\"shop\":\"a\",\"amount\":1}}\n");
    scratch.write("in.jsonl", (0..60).rev().map(order).collect::<String>());
    let arguments =
        ["run", &example("windowed-sql.yaml"), "--set", "input=in.jsonl", "--set", "output=out.jsonl"];
    scratch.run(&arguments).succeeds().says("raise `max_delay`").says("late 58;");
}
