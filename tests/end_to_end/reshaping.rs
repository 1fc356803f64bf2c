//! The bolts `route`, `union`, `unnest` and `parse`.

use serde_json::{Value, json};

use crate::support::{Scratch, integers, json_lines, pipeline, transform};

#[test]
fn route_sends_a_record_to_the_first_stream_that_fits_or_to_all() {
    let ids: Vec<Value> = (0..3000).map(|id| json!({"id": id})).chain([json!({})]).collect();
    for (to, parallelism) in [("first", 1), ("all", 3)] {
        let scratch = Scratch::new();
        scratch.write("in.jsonl", json_lines(&ids));
        let manifest = format!(
            "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{id: int64}}}}}}\n\
             bolts: {{by: {{type: route, from: in, to: {to}, parallelism: {parallelism},
                            streams: {{twos: id % 2 = 0, unread: id = 1, threes: id % 3 = 0}}}}}}\n\
             sinks: {{a: {{type: file, from: by.twos, path: twos}}, b: {{type: file, from: by.threes, path: threes}},
                      c: {{type: file, from: by, path: rest}}}}"
        );
        scratch.run_manifest(&manifest, &[]).succeeds();
        let those = |keep: &dyn Fn(i64) -> bool| Vec::from_iter((0..3000).filter(|id| keep(*id)));
        assert_eq!(integers(&scratch.rows("twos"), "id"), those(&|id| id % 2 == 0));
        assert_eq!(
            integers(&scratch.rows("threes"), "id"),
            those(&|id| id % 3 == 0 && (to == "all" || id % 2 == 1))
        );
        let mut rest = scratch.rows("rest");
        assert_eq!(rest.pop(), Some(json!({"id": null})));
        assert_eq!(integers(&rest, "id"), those(&|id| id % 2 != 0 && id % 3 != 0 && id != 1));
    }
}

#[test]
fn union_matches_fields_by_name() {
    let bolts = "a: {type: select, from: in, fields: [x, y]}, b: {type: select, from: in, fields: [y]},
                 last: {type: union, from: [a, b]}";
    let rows = crate::support::sorted(transform("x: int64, y: int64", bolts, r#"{"x":1,"y":2}"#).rows);
    assert_eq!(rows, [json!({"x": 1, "y": 2}), json!({"x": null, "y": 2})]);
}

#[test]
fn unnest_emits_each_item_and_can_keep_empty_lists() {
    let input =
        "{\"id\":1,\"l\":[{\"n\":7},null]}\n{\"id\":2,\"l\":[]}\n{\"id\":3}\n{\"id\":4,\"l\":[{\"n\":8}]}";
    let run = |keys: &str| {
        let bolts = format!("last: {{type: unnest, from: in, field: l, {keys}}}");
        transform("id: int64, l: [{n: int64}]", &bolts, input).rows
    };
    let items = [(1, json!({"n": 7})), (1, json!(null)), (4, json!({"n": 8}))];
    assert_eq!(run("into: item"), items.map(|(id, item)| json!({"id": id, "item": item})));
    assert_eq!(integers(&run("keep_empty: true"), "id"), [1, 1, 2, 3, 4]);
}

#[test]
fn parse_gives_typed_fields_and_dead_letters() {
    let bolts = r"last: {type: parse, from: in, field: s, pattern: '^(?<who>\w+) (?<n>\S+)(?: (?<on>.+))?$',
                         fields: {n: int32, on: date}, date_order: dmy}";
    let texts = [json!("é 1 01/02/2024"), json!("nothing"), json!("b x"), json!("c 3"), json!(null)];
    let result = transform("s: string", bolts, json_lines(&texts.map(|s| json!({"s": s}))));
    let expected = [
        json!({"s": "é 1 01/02/2024", "who": "é", "n": 1, "on": "2024-02-01"}),
        json!({"s": "c 3", "who": "c", "n": 3, "on": null}),
        json!({"s": null, "who": null, "n": null, "on": null}),
    ];
    assert_eq!(result.rows, expected);
    assert_eq!(result.dead_lines(), [2, 3]);
}

#[test]
fn event_time_passes_through_all_four() {
    let scratch = Scratch::new();
    let row = |second: i64| json!({"at": 1_700_000_000 + second, "l": ["n=1", "n=2"]});
    scratch.write("in.jsonl", json_lines(&[0, 1, 10].map(row)));
    let manifest = "
spouts:
  in: {type: file, path: in.jsonl, format: json, fields: {at: timestamp, l: [string]}, event_time: {field: at}}
bolts:
  items: {type: unnest, from: in, field: l}
  parsed: {type: parse, from: items, field: l, pattern: 'n=(?<n>.)', fields: {n: int64}}
  by: {type: route, from: parsed, streams: {ones: n = 1}}
  both: {type: union, from: [by, by.ones]}
  sums: {type: window, from: both, size: 10s, compute: {total: sum(n)}}
sinks:
  out: {type: file, from: sums, path: out.jsonl}";
    scratch.run_manifest(manifest, &[]).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "total"), [6, 3]);
}

#[test]
fn what_cannot_work_is_refused_with_its_cause() {
    let long = format!("type: parse, field: s, pattern: '(?<a>{})'", "a".repeat(5000));
    for (keys, cause) in [
        ("type: route, streams: {errors: 'true'}", "cannot name a stream `errors`"),
        ("type: route, streams: {a: s}", "of type string"),
        ("type: unnest, field: s", "of type string"),
        ("type: parse, field: s, pattern: '(?<a>'", "unclosed group"),
        ("type: parse, field: s, pattern: '(a)'", "no named group"),
        ("type: parse, field: s, pattern: '(?<s>a)'", "already has a field `s`"),
        ("type: parse, field: s, pattern: '(?<a>a)', fields: {b: int64}", "no group `b`"),
        ("type: parse, field: s, pattern: '(?<a>(a{1000}){1000})'", "4MiB"),
        (&long, "4KiB"),
    ] {
        let scratch = Scratch::new();
        scratch.manifest(&pipeline("s: string", &format!("last: {{from: in, {keys}}}")));
        scratch.run(&["validate", "m.yaml"]).exits_with(2).says(cause);
    }
}
