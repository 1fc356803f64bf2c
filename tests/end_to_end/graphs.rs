//! Shapes of DAG: fan-out, fan-in, named streams and ticks.

use orientstream_datasets::Dataset;
use serde_json::json;

use crate::support::{Scratch, counts, generate, integers, parse_rows, sorted};

#[test]
fn every_reader_of_a_stream_gets_all_of_it() {
    let scratch = Scratch::new();
    let manifest = "
spouts:
  in: {type: generator, dataset: ids, count: 20000}
bolts:
  doubled: {type: select, from: in, compute: {id: id * 2}, parallelism: 3}
  total: {type: aggregate, from: in, group_by: [], compute: {sum: sum(id)}}
sinks:
  a: {type: file, from: in, path: a.jsonl}
  b: {type: file, from: doubled, path: b.jsonl}
  c: {type: file, from: total, path: c.jsonl}";
    scratch.run_manifest(manifest, &[]).succeeds();
    assert!(scratch.read("a.jsonl") == generate(Dataset::Ids, 0, None, 20_000));
    assert!(integers(&scratch.rows("b.jsonl"), "id").into_iter().eq((0..40_000).step_by(2)));
    assert_eq!(scratch.rows("c.jsonl").last(), Some(&json!({"sum": (0..20_000).sum::<i64>()})));
}

#[test]
fn fan_in_unites_fields_by_name() {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", r#"{"id":1,"shop":"x"}"#);
    scratch.write("b.jsonl", r#"{"note":"n","id":2}"#);
    let manifest = "
spouts:
  a: {type: file, path: a.jsonl, format: json, fields: {id: int64, shop: string}}
  b: {type: file, path: b.jsonl, format: json, fields: {note: string, id: int64}}
sinks:
  out: {type: file, from: [a, b], path: out.jsonl}";
    scratch.run_manifest(manifest, &[]).succeeds();
    let expected = [json!({"id": 1, "shop": "x", "note": null}), json!({"id": 2, "shop": null, "note": "n"})];
    assert_eq!(sorted(scratch.rows("out.jsonl")), expected);
}

#[test]
fn a_topology_ends_only_when_its_last_spout_does() {
    let scratch = Scratch::new();
    let manifest = "
spouts:
  quick: {type: generator, dataset: ids, keys: 2, count: 10}
  slow: {type: generator, dataset: ids, keys: 3, count: 300, rate: 1000/s}
bolts:
  counts: {type: aggregate, from: [quick, slow], group_by: [id], compute: {n: count(*)}, parallelism: 2}
sinks:
  out: {type: file, from: counts, path: out.jsonl}";
    scratch.run_manifest(manifest, &[]).succeeds();
    assert_eq!(
        json!(counts(&scratch.rows("out.jsonl"), &["id"], "n")),
        json!({"0": 105, "1": 105, "2": 100})
    );
}

#[test]
fn a_named_stream_carries_what_the_main_one_does_not() {
    let scratch = Scratch::new();
    let manifest = "
spouts:
  in: {type: generator, dataset: ids, count: 1000}
bolts:
  small: {type: filter, from: in, where: id < 300, parallelism: 2}
sinks:
  kept: {type: file, from: small, path: kept.jsonl}
  rest: {type: file, from: small.rejected, path: rest.jsonl}";
    scratch.run_manifest(manifest, &[]).succeeds();
    assert_eq!(integers(&scratch.rows("kept.jsonl"), "id"), Vec::from_iter(0..300));
    assert_eq!(integers(&scratch.rows("rest.jsonl"), "id"), Vec::from_iter(300..1000));
}

fn counting_lines(tick: &str) -> String {
    format!(
        "
spouts:
  in: {{type: file, path: '-', format: lines}}
bolts:
  counts: {{type: aggregate, from: in, group_by: [line], compute: {{n: count(*)}}, tick: {tick}}}
sinks:
  out: {{type: file, from: counts, path: '-'}}
  seen: {{type: file, from: in, path: seen.txt, format: lines}}
slo: {{latency: 100ms}}"
    )
}

#[test]
fn a_tick_emits_the_rows_that_changed_while_no_input_comes() {
    let scratch = Scratch::new();
    scratch.manifest(&counting_lines("50ms"));
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    for (line, rows) in [("a\n", 1), ("b\n", 2), ("a\n", 3)] {
        running.feed(line);
        running.wait_until("a tick emits the change", |it| it.stdout().lines().count() >= rows);
    }
    running.close_input();
    let expected = [("a", 1), ("b", 1), ("a", 2)].map(|(line, n)| json!({"line": line, "n": n}));
    assert_eq!(parse_rows(&running.wait().succeeds().stdout), expected);
}

#[test]
fn between_ticks_nothing_is_emitted_until_the_end() {
    let scratch = Scratch::new();
    scratch.manifest(&counting_lines("1h"));
    let mut running = scratch.spawn(&["run", "m.yaml"]);
    for lines in 1..=20 {
        running.feed("a\n");
        running.wait_until("the line is read", |_| scratch.lines_so_far("seen.txt").lines().count() == lines);
    }
    running.close_input();
    assert_eq!(parse_rows(&running.wait().succeeds().stdout), [json!({"line": "a", "n": 20})]);
}
