//! Writing topics.

use std::collections::BTreeMap;

use rdkafka::admin::{AdminOptions, AlterConfig, ResourceSpecifier};
use serde_json::{Value, json};

use super::{RUN, admin, answer, at, sorted_numbers, topology};
use crate::support::broker::Topic;
use crate::support::{Scratch, wait_until};

/// Writes `records` from a file to `topic`. `keys` each follow a comma.
fn writing(records: impl IntoIterator<Item = Value>, topic: &Topic, keys: &str) -> Scratch {
    let scratch = topology(&format!(
        "spouts: {{in: {{type: file, path: in.jsonl, format: json, fields: {{n: int64, text: string}}}}}}
sinks:
  out: {{{}, from: in{keys}}}
  errors: {{type: file, from: out.errors, path: errors.jsonl}}",
        at(topic)
    ));
    scratch.write("in.jsonl", records.into_iter().map(|record| format!("{record}\n")).collect::<String>());
    scratch
}

/// Kafka's variant of MurmurHash2, by which Java's clients pick a key's partition.
fn murmur2(key: &[u8]) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks::<4>();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let mixed = u32::from_le_bytes(*word).wrapping_mul(M);
        hash.wrapping_mul(M) ^ (mixed ^ mixed >> 24).wrapping_mul(M)
    });
    if !tail.is_empty() {
        hash = (hash ^ tail.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte))).wrapping_mul(M);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(M);
    hash ^ hash >> 15
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_key_keeps_its_order_in_the_partition_that_java_would_pick() {
    let topic = Topic::fresh("keyed", 7);
    // More than the client's queue holds.
    let records = (0..200_000).map(|n| json!({"n": n, "text": format!("key-{}", n % 200)}));
    writing(records, &topic, ", key: text, parallelism: 3").run(&RUN).succeeds();
    let (written, mut last) = (topic.consume_all(), BTreeMap::new());
    assert_eq!(written.len(), 200_000);
    for record in written {
        let (key, row) =
            (record.key.unwrap(), serde_json::from_slice::<Value>(&record.value.unwrap()).unwrap());
        assert_eq!(key, row["text"].as_str().unwrap().as_bytes());
        assert_eq!(record.partition as u32, (murmur2(&key) & 0x7fff_ffff) % 7);
        assert!(last.insert(key, row["n"].as_i64().unwrap()) < row["n"].as_i64());
    }
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_record_above_the_topics_limit_is_a_dead_letter_and_its_neighbours_are_written() {
    let (topic, admin, options) = (Topic::fresh("small", 1), admin(), AdminOptions::new());
    let resource = ResourceSpecifier::Topic(&topic.name);
    answer(admin.alter_configs([&AlterConfig::new(resource).set("max.message.bytes", "5000")], &options))
        .unwrap();
    wait_until("the limit is in force", || {
        let described = answer(admin.describe_configs([&resource], &options)).unwrap().remove(0).unwrap();
        described.get("max.message.bytes").unwrap().value.as_deref() == Some("5000")
    });
    // The sizes run across the limit a byte at a time.
    let scratch = writing((4600..5100).map(|n| json!({"n": n, "text": "a".repeat(n)})), &topic, "");
    scratch.run(&RUN).succeeds();
    let (written, letters) = (sorted_numbers(&topic.rows()), scratch.rows("errors.jsonl"));
    assert!((200..400).contains(&written.len()), "{} were written", written.len());
    assert_eq!(written, Vec::from_iter((4600..).take(written.len())));
    assert_eq!(written.len() + letters.len(), 500);
    assert!(letters[0]["reason"].as_str().unwrap().contains("`max.message.bytes` is 5000"), "{}", letters[0]);
}

#[test]
#[ignore = "needs Kafka: run cargo xtask test"]
fn a_row_that_disappears_is_a_tombstone() {
    let topic = Topic::fresh("tombstones", 1);
    let scratch = topology(&format!(
        "spouts: {{in: {{type: file, path: '-', format: lines}}}}
bolts:
  counts: {{type: aggregate, from: in, group_by: line, compute: {{n: count(*)}}}}
  once: {{type: filter, from: counts, where: n = 1}}
sinks: {{out: {{{}, from: once}}}}",
        at(&topic)
    ));
    let mut running = scratch.spawn(&RUN);
    running.feed("a\n");
    running.wait_until("the row is written", |_| !topic.rows().is_empty());
    running.feed("a\n");
    running.close_input();
    running.wait().succeeds();
    let text = |bytes: Option<Vec<u8>>| bytes.map(|bytes| String::from_utf8(bytes).unwrap());
    let written: Vec<_> =
        topic.consume_all().into_iter().map(|it| (text(it.key).unwrap(), text(it.value))).collect();
    let key = r#"{"line":"a"}"#.to_owned();
    assert_eq!(written, [(key.clone(), Some(r#"{"line":"a","n":1}"#.to_owned())), (key, None)]);
}
