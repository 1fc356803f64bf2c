//! State that outgrows the memory limit. How close the process keeps to the limit is a benchmark.

use super::counting;

#[test]
fn it_stops_naming_the_bolt_and_resumes_under_a_higher_limit() {
    const KEYS: usize = 40_000;
    let edits = |limit| {
        [
            ("threads: 2", limit),
            ("bolts:", "bolts:\n  long: {type: select, from: in, compute: {line: \"repeat(line, 200)\"}}"),
            ("from: in, group_by", "from: long, group_by"),
            ("type: file, from: counts, path: out.jsonl", "type: count, from: counts"),
        ]
    };
    // Unpaced, these short lines could all be in the queues before any had grown.
    let paced = [("format: lines", "format: lines, rate: 3000/s")];
    let scratch = counting(&[&edits("threads: 2, memory: 160MiB")[..], &paced].concat());
    scratch.add_keys(KEYS);
    let finished = scratch.resume(&["--report", "first.json"]).exits_with(1).says("spouts are slowed");
    finished.says("`counts`: its state has outgrown the memory limit").says("run it again");

    scratch.edit(&edits("threads: 2, memory: 100MiB"));
    let refused = scratch.resume(&[]).exits_with(1).says("`counts`: its state has outgrown");
    assert!(!refused.stderr.contains("resumed from"));

    scratch.edit(&edits("threads: 2, memory: 2GiB"));
    scratch.resume(&["--report", "second.json"]).succeeds();
    let total =
        |field| ["first.json", "second.json"].map(|report| scratch.json(report)[field].as_u64().unwrap());
    for [first, second] in ["records_in", "records_out"].map(total) {
        assert!(first > 0 && second > 0 && first + second == KEYS as u64, "{first} and {second}");
    }
}
