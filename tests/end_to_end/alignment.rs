//! Files that meet in an operator are read level in event time.

use crate::support::Scratch;

const RECORDS: usize = 30_000;

#[test]
fn a_file_that_is_ahead_in_event_time_waits_for_the_other() {
    let scratch = Scratch::new();
    for (name, hour) in [("early", 10), ("later", 11)] {
        let record =
            format!("{{\"t\":\"2024-01-01T{hour}:00:00Z\",\"file\":\"{name}\"{}}}\n", " ".repeat(1000));
        scratch.write(name, record.repeat(RECORDS));
    }
    let body = "
spouts:
  early: &file {type: file, path: early, format: json, fields: {t: timestamp, file: string}, event_time: {field: t}}
  later: {<<: *file, path: later}
bolts:
  hours: {type: window, from: [early, later], size: 1h, compute: {n: count(*)}}
  names: {type: select, from: [early, later], fields: [file]}
sinks:
  out: {type: file, from: hours, path: out.jsonl}
  order: {type: file, from: names, path: order.txt, format: lines}
tuning: {mode: off}";
    scratch.run_manifest(body, &[]).succeeds();
    assert_eq!(Vec::from_iter(scratch.rows("out.jsonl").iter().map(|row| row["n"].clone())), [RECORDS; 2]);
    // Only what fitted in the queues before its first watermark may come early.
    let order = scratch.read("order.txt");
    let ahead = order[..order.rfind("early").unwrap()].matches("later").count();
    assert!(ahead < RECORDS / 3, "{ahead} records were read ahead");
}
