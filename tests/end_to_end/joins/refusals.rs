//! What cannot be right is refused at validation, with its cause and its fix.

use crate::support::Scratch;

#[test]
fn each_refusal_names_its_cause() {
    let cases = [
        ("type: join, from: a, on: k", "needs exactly two inputs"),
        ("type: join, from: [a, b]", "needs `on`"),
        ("type: join, from: [a, b], on: x", "joins on `x`, which `b` does not have"),
        ("type: join, from: [a, b], on: {list: k}", "cannot be joined with"),
        ("type: join, from: [a, b], on: k, where: x + 1", "condition is of type int64"),
        ("type: join, from: [a, b], on: k, grouping: shuffle", "always grouped by its join key"),
        ("type: join, from: [a, b], on: k, prefix: ''", "two fields named `k`"),
        ("type: join, from: [a, b], on: k, within: [0s, 1s]", "`b` has no event time"),
        ("type: join, from: [a, copy], on: k, within: [2s, 1s]", "ends before it starts"),
        ("type: join, from: [a, copy], on: k, within: [0s, 1s], ttl: 1s", "both `ttl` and `within`"),
        ("type: join, from: [a, b], on: k, within: 5s", "two durations such as"),
        ("type: join, from: [a, b], on: k, within: window", "closed windows on both sides"),
        ("type: join, from: [a, sums], on: k, ttl: 1h", "cannot read an updating stream"),
        ("type: top_n, from: a, order_by: x, limit: 0", "above 0"),
        ("type: top_n, from: a, order_by: [], limit: 1", "which rows come first"),
        ("type: top_n, from: a, order_by: z DESC, limit: 1", "uses `z`"),
        ("type: top_n, from: a, order_by: x, limit: 1, rank: k", "two fields named `k`"),
        ("type: deduplicate, from: sums, by: k", "updating stream"),
        ("type: over, from: sums, compute: {i: row_number()}", "cannot read an updating stream"),
        ("type: over, from: b, order_by: ts, compute: {i: row_number()}", "`ts` is not an event time"),
        ("type: over, from: a, compute: {d: x - lag(x)}", "in a `select` bolt"),
        ("type: over, from: a, compute: {d: 'lag(x, -1)'}", "no whole number"),
        ("type: over, from: a, compute: {d: count(DISTINCT x)}", "DISTINCT over all preceding rows"),
    ];
    let scratch = Scratch::new();
    for (bolt, message) in cases {
        scratch.manifest(&format!(
            "spouts:
  a: {{type: file, path: a, format: json, fields: {{k: int64, x: int64, list: [int64], ts: timestamp}}, event_time: {{field: ts}}}}
  b: {{type: file, path: b, format: json, fields: {{k: int64, ts: timestamp}}}}
bolts:
  copy: {{type: select, from: a, fields: [k, ts]}}
  sums: {{type: aggregate, from: a, group_by: k, compute: {{n: count(*)}}}}
  wrong: {{{bolt}}}
sinks: {{out: {{type: count, from: wrong}}}}"
        ));
        scratch.run(&["validate", "m.yaml"]).exits_with(2).says("m.yaml:9:").says(message);
    }
}
