//! What workers cannot run. None of it gets as far as Kafka.

use super::WORKER;
use crate::support::Scratch;

const SPOUT: &str = "type: kafka, brokers: '127.0.0.1:1', topic: t, fields: {key: string, time: timestamp}";
const PASS: &str = "{type: filter, from: in, where: key IS NOT NULL";

#[test]
fn a_topology_that_cannot_be_divided_is_refused_with_the_reason() {
    let timed = format!("{SPOUT}, event_time: {{field: time, advance_after: 1m}}");
    let regrouped = format!(
        "  by: {PASS}, grouping: {{fields: [key]}}}}\n  last: {{type: event_time, from: by, field: time}}"
    );
    let (pass, count) = (format!("  last: {PASS}}}"), "type: count");
    let cases = [
        (
            "type: file, path: m.yaml, format: lines",
            "  last: {type: union, from: in}",
            count,
            "m.yaml:4:3: spout `in` is of type `file`",
        ),
        (
            "type: generator, dataset: ids",
            "  last: {type: union, from: in}",
            count,
            "whose input workers cannot divide",
        ),
        (SPOUT, &pass, "type: file, path: out.jsonl", "writes a local file, which workers cannot share"),
        (&format!("{SPOUT}, stop_at_end: true"), &pass, count, "workers have no one start"),
        (&timed, &pass, count, "no worker can tell that the whole spout is silent"),
        (
            SPOUT,
            &format!("  last: {PASS}, grouping: all, parallelism: 2}}"),
            count,
            "counts on a fixed set of executors",
        ),
        (SPOUT, &regrouped, count, "takes records away from the worker that reads their partition"),
        (SPOUT, &pass, "type: count}\n  more: {type: count, from: in, optional: skip", "is optional"),
        (
            SPOUT,
            &pass,
            "type: count}\nslo: {latency: 5s}\nblocks: {period: 1s",
            "`blocks.period` releases each job",
        ),
    ];
    for (spout, bolts, sink, reason) in cases {
        let scratch = Scratch::new();
        let manifest = format!(
            "version: 1\nname: t\nspouts:\n  in: {{{spout}}}\nbolts:\n{bolts}\nsinks:\n  out: {{from: last, {sink}}}\n"
        );
        scratch.write("m.yaml", manifest);
        scratch.run(&["validate", "m.yaml"]).succeeds();
        scratch.run(&WORKER).exits_with(2).says(reason).says("use `run` in place of workers");
        assert!(!scratch.path("state").exists());
    }
}
