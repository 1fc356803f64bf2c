//! Avro on a real broker, against Confluent's Python client. The schema registry is a stand-in.

use std::process::Command;

use serde_json::{Value, json};

use super::registry::StandInRegistry;
use super::{RUN, at, topology};
use crate::support::broker::{Topic, brokers};
use crate::support::{Scratch, json_lines, parse_rows};

const FIELDS: &str = "id: int64, buyer: string, price: 'decimal(30, 2)', state: string, at: timestamp, day: date, \
                      home: {city: string}, stops: [{city: string}], photo: bytes, weight: float64, gift: bool";

fn python(registry: &StandInRegistry, topic: &Topic, action: &str, rest: &[&str]) -> Vec<Value> {
    let packages =
        xtask::python::packages("confluent-kafka-2.16.2", &["confluent-kafka[avro]==2.16.2"]).unwrap();
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/end_to_end/kafka/avro_client.py"));
    python.args([action, &brokers(), &registry.service.url(), &topic.name]).args(rest);
    let output = python.env("PYTHONPATH", packages).env("no_proxy", "127.0.0.1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    parse_rows(str::from_utf8(&output.stdout).unwrap())
}

fn framed(id: u32, body: &[u8]) -> Vec<u8> {
    [&[0][..], &id.to_be_bytes(), body].concat()
}

fn record(name: &str, fields: Value) -> Value {
    json!({"schema": json!({"type": "record", "name": name, "fields": fields}).to_string()})
}

/// Reads `topic` to its end. `keys` are the spout's.
fn reading(topic: &Topic, keys: &str) -> Scratch {
    topology(&format!(
        "spouts: {{in: {{{}, stop_at_end: true, check_format: false, {keys}}}}}
sinks:
  out: {{type: file, from: in, path: out.jsonl}}
  errors: {{type: file, from: in.errors, path: errors.jsonl}}",
        at(topic)
    ))
}

#[track_caller]
fn assert_reasons(scratch: &Scratch, expected: &[&str]) {
    let letters = scratch.rows("errors.jsonl");
    assert_eq!(letters.len(), expected.len(), "{letters:?}");
    for (letter, reason) in letters.iter().zip(expected) {
        assert!(letter["reason"].as_str().unwrap().contains(reason), "{letter}");
    }
}

#[test]
#[ignore = "needs Kafka and Python: run cargo xtask test"]
fn two_versions_from_the_python_client_are_read_and_it_reads_what_we_write() {
    let (registry, input, output) =
        (StandInRegistry::start(), Topic::fresh("orders", 1), Topic::fresh("copies", 1));
    python(&registry, &input, "write", &[]);
    let avro = format!("format: avro, registry: {}", registry.setting());
    let scratch = topology(&format!(
        "spouts: {{in: {{{}, {avro}, stop_at_end: true, fields: {{{FIELDS}, dropped: string}}}}}}
sinks:
  lines: {{type: file, from: in, path: out.jsonl}}
  topic: {{{}, {avro}, from: in}}",
        at(&input),
        at(&output)
    ));
    scratch.run(&RUN).succeeds();

    let first = r#"{"id":1,"buyer":"Zoë","price":-1.28,"state":null,"at":null,"day":null,"home":null,"stops":null,"photo":null,"weight":null,"gift":null,"dropped":"{\"a\":1,\"b\":2}"}"#;
    let second = r#"{"id":9007199254740993,"buyer":"Ada","price":1234567890123456789012345.67,"state":"PAID","at":"2024-01-31T08:00:00.250Z","day":"1969-12-31","home":{"city":"Oslo"},"stops":[{"city":"Bern"},null],"photo":"\\xff\u0000 longer than a view","weight":1.5,"gift":true,"dropped":null}"#;
    assert_eq!(scratch.read("out.jsonl"), format!("{first}\n{second}\n{first}\n"));

    let [mut first, mut second] = [first, second].map(|row| serde_json::from_str::<Value>(row).unwrap());
    first["price"] = json!("-1.28");
    second["price"] = json!("1234567890123456789012345.67");
    second["at"] = json!("2024-01-31 08:00:00.250000+00:00");
    second["photo"] = json!("ff00206c6f6e676572207468616e20612076696577");
    assert_eq!(python(&registry, &output, "read", &["3"]), [first.clone(), second, first]);
}

#[test]
#[ignore = "needs Kafka and Python: run cargo xtask test"]
fn a_given_schema_is_written_and_a_row_that_does_not_fit_it_is_a_dead_letter() {
    let (registry, topic) = (StandInRegistry::start(), Topic::fresh("given", 1));
    let cents = json!({"type": "fixed", "name": "Cents", "size": 2, "logicalType": "decimal", "precision": 4, "scale": 2});
    let fields = json!([
        {"name": "ID", "type": "int"},
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
        {"name": "price", "type": [cents, "null"]},
        {"name": "shop", "type": "string", "default": "main"},
    ]);
    let writing = |keys: &str| {
        let scratch = topology(&format!(
            "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{id: int64, state: string, price: 'decimal(9, 1)'}}}}}}
sinks:
  out: {{{}, from: in, format: avro, registry: {}, schema: order.avsc{keys}}}
  errors: {{type: file, from: out.errors, path: errors.jsonl}}",
            at(&topic),
            registry.setting()
        ));
        scratch.write("order.avsc", record("Order", fields.clone())["schema"].as_str().unwrap());
        let rows = [
            json!({"id": 1, "state": "PAID", "price": -12.8}),
            json!({"id": null, "state": "NEW"}),
            json!({"id": 1i64 << 40, "state": "NEW"}),
            json!({"id": 2, "state": "LOST"}),
            json!({"id": 3, "state": "NEW", "price": 100}),
            json!({"id": 4, "state": "NEW"}),
        ];
        scratch.write("in.jsonl", json_lines(&rows));
        scratch
    };
    writing(", subject: strict")
        .run(&RUN)
        .exits_with(1)
        .says("refuses the schema for subject `strict`")
        .says("incompatible");
    writing(", value: [id, price]")
        .run(&RUN)
        .exits_with(2)
        .says("`state` has no default, and the input lacks it");
    let scratch = writing("");
    scratch.run(&RUN).succeeds();
    assert_reasons(
        &scratch,
        &["`ID`: it is null", "too large for an int", "none of NEW, PAID", "more than 4 digits"],
    );
    let expected = [
        json!({"ID": 1, "state": "PAID", "price": "-12.80", "shop": "main"}),
        json!({"ID": 4, "state": "NEW", "price": null, "shop": "main"}),
    ];
    assert_eq!(python(&registry, &topic, "read", &["2"]), expected);
}

/// Scenario R5.
#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_registrys_frame_is_decoded_or_named() {
    let (registry, topic) = (StandInRegistry::start(), Topic::fresh("framed", 1));
    let avro = registry.add("a", record("A", json!([{"name": "n", "type": "long"}])));
    let json = registry.add("j", json!({"schema": "{}", "schemaType": "JSON"}));
    topic.produce([framed(avro, &[14]), framed(json, br#"{"n":8}"#), br#"{"n":9}"#.to_vec()]);

    let as_json = reading(&topic, "fields: {n: int64}");
    as_json.run(&RUN).succeeds();
    assert_eq!(as_json.read("out.jsonl"), "{\"n\":8}\n{\"n\":9}\n");
    assert_reasons(
        &as_json,
        &["a schema registry's five-byte frame, for schema 1; if that is Avro, write `format: avro`"],
    );

    let as_avro =
        reading(&topic, &format!("fields: {{n: int64}}, format: avro, registry: {}", registry.setting()));
    as_avro.run(&RUN).succeeds();
    assert_eq!(as_avro.read("out.jsonl"), "{\"n\":7}\n");
    assert_reasons(&as_avro, &["schema 2 is JSON and not Avro", "lacks a schema registry's five-byte frame"]);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_bad_record_costs_only_itself_and_an_outage_of_the_registry_nothing() {
    let (registry, topic) = (StandInRegistry::start(), Topic::fresh("damaged", 1));
    let referring = |mut entry: Value, name: &str| {
        entry["references"] = json!([{"name": name, "subject": name, "version": 1}]);
        entry
    };
    registry.add("Inner", record("Inner", json!([{"name": "x", "type": "long"}])));
    registry.add("Outer", referring(record("Outer", json!([{"name": "inner", "type": "Inner"}])), "Inner"));
    let fields = json!([{"name": "n", "type": "string"}, {"name": "outer", "type": "Outer"}]);
    let good = registry.add("a", referring(record("A", fields), "Outer"));
    let chain = registry.add("b", record("B", json!([{"name": "next", "type": ["null", "B"]}])));
    let nulls =
        registry.add("c", record("C", json!([{"name": "all", "type": {"type": "array", "items": "null"}}])));
    let invalid = registry.add("d", record("D", json!([{"name": "n", "type": "Unknown"}])));
    let bad = [
        (framed(good, b"\x02x\x02"), "field `n`: `x` is not a whole number"),
        (framed(good, b"\x027"), "not Avro of schema 3"),
        (framed(good, b"\x027\x02\0\0"), "2 bytes are left over"),
        (framed(chain, &[2; 100_000]), "ecursion"),
        (framed(nulls, b"\xfe\xff\xff\xff\xff\x0f\0"), "allocate"),
        (framed(invalid, b"\0"), "schema 6 is not valid Avro"),
        (framed(99, b"\0"), "has no schema 99"),
    ];
    topic.produce(bad.iter().map(|(record, _)| record.clone()).chain([framed(good, b"\x027\x02")]));
    let keys = |setting: &str| {
        format!("fields: {{n: int64, outer: {{inner: {{x: int32}}}}}}, format: avro, registry: {setting}")
    };

    let scratch = reading(&topic, &keys(&registry.setting()));
    registry.set_down(true);
    let mut running = scratch.spawn(&RUN);
    running.wait_until("it raises an alarm", |it| it.stderr().contains("does not answer: status 503"));
    registry.set_down(false);
    running.wait().succeeds().says("answers again");
    assert_eq!(scratch.rows("out.jsonl"), [json!({"n": 7, "outer": {"inner": {"x": 1}}})]);
    assert_reasons(&scratch, &bad.map(|(_, reason)| reason));

    let run = reading(&topic, &keys(&registry.setting().replace("knows", "guesses"))).run(&RUN);
    assert!(!run.exits_with(1).says("does not accept the username or password").stderr.contains("guesses"));
    let astray = registry.setting().replace("', username", "/elsewhere', username");
    reading(&topic, &keys(&astray)).run(&RUN).exits_with(1).says("answers with status 404; check `registry`");
}

#[test]
fn avro_that_cannot_work_is_refused_without_a_connection() {
    let scratch = topology(
        "spouts:
  in: {type: kafka, brokers: 'localhost:1', topic: a, fields: {first name: string}}
  alone: {type: kafka, brokers: 'localhost:1', topic: a, format: avro, fields: {n: int64}}
  open: {type: kafka, brokers: 'localhost:1', topic: a, format: avro, fields: {n: int64}, registry: 'http://a:hush@localhost:1'}
  file: {type: file, path: a.avro, format: avro}
sinks:
  named: {type: kafka, from: in, brokers: 'localhost:1', topic: b, format: avro, registry: 'http://localhost:1'}
  json: {type: kafka, from: in, brokers: 'localhost:1', topic: b, registry: 'http://localhost:1', subject: s}
",
    );
    let run = scratch.run(&["validate", "topology.yaml"]).exits_with(2).says("needs a schema registry");
    let run = run.says("has credentials in its registry's address").says("`format` cannot be `avro`");
    let run = run.says("cannot write the field `first name`").says("has a `registry`, which only Avro uses");
    assert!(!run.says("has a key that only Avro uses").stderr.contains("hush"));
}
