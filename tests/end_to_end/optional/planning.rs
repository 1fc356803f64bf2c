use orientstream_spec::Tunable;
use serde_json::{Value, json};

use super::{FIELDS, Gate, RESUME, RUN, gate_bolt, numbers, records};
use crate::support::{Scratch, in_process, integers, wait_until};

fn manifest(path: &str, sinks: &str) -> String {
    format!(
        "spouts: {{in: {{type: file, path: '{path}', {FIELDS}, event_time: {{field: at}}}}}}\n\
         bolts: {{sums: {{type: window, from: in, size: 1m, compute: {{line: sum(n)}}}}}}\nsinks: {{{sinks}}}"
    )
}

#[test]
fn what_cannot_work_is_refused() {
    let primary = "a: {type: count, from: in}";
    for (path, sinks, message) in [
        ("in.jsonl", "b: {type: count, from: in, optional: skip}".to_owned(), "leaves no primary query"),
        (
            "-",
            format!("{primary}, b: {{type: count, from: in, optional: catch_up}}"),
            "`in` cannot be read again",
        ),
        ("in.jsonl", format!("{primary}, b: {{type: count, from: in, optional: true}}"), "catch_up"),
        (
            "in.jsonl",
            "a: {type: count, from: b.errors}, b: {type: count, from: in, optional: skip}".into(),
            "its errors",
        ),
        (
            "in.jsonl",
            format!("{primary}, b: {{type: file, from: sums, path: b, format: lines, optional: skip}}"),
            "this format cannot mark that",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.manifest(&manifest(path, &sinks));
        scratch.run(&["validate", "m.yaml"]).exits_with(2).says(message);
    }
}

#[test]
fn explain_shows_each_region_and_what_it_gets() {
    let scratch = Scratch::new();
    let sinks = "c: {type: count, from: sums, optional: skip}, a: {type: count, from: in}, \
                 b: {type: count, from: in, optional: catch_up}";
    scratch.manifest(&manifest("in.jsonl", sinks));
    let text = scratch.run(&["explain", "m.yaml"]).succeeds().stdout;
    for line in
        ["Optional query 1: c (skip)", "`_partial` marks each window", "Optional query 2: b (catch_up)"]
    {
        assert!(text.contains(line), "{text}");
    }
    let explained: Value =
        serde_json::from_str(&scratch.run(&["explain", "m.yaml", "--json"]).succeeds().stdout).unwrap();
    assert_eq!(explained["regions"][0]["operators"], json!(["in/read", "in", "in/time", "a"]));
}

#[test]
fn a_spout_that_only_optional_queries_use_is_read_for_them() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", records(0..100, -1, 0));
    let spout = format!("{{type: file, path: in.jsonl, {FIELDS}}}");
    scratch.manifest(&format!(
        "slo: {{latency: 1m}}\nspouts: {{x: {spout}, y: {spout}, z: {{type: generator, dataset: ids, count: 1}}}}\n\
         sinks:\n  a: {{type: file, from: x, path: a.jsonl, optional: skip}}\n  \
           b: {{type: file, from: y, path: b.jsonl, optional: catch_up}}\n  c: {{type: count, from: z}}"
    ));
    scratch.run(&RUN).succeeds();
    assert_eq!(
        [numbers(&scratch, "a.jsonl"), numbers(&scratch, "b.jsonl")],
        [(); 2].map(|()| Vec::from_iter(0..100))
    );
    assert_eq!(scratch.json("report.json")["records_in"], 1);
    let tuned = scratch.json("report.json")["timeline"][0]["parallelism"].clone();
    assert_eq!(tuned, json!({"x/read": 1, "z/read": 1, "z": 1, "c": 1}));
}

#[test]
fn a_spout_that_only_skip_reads_is_in_no_job_and_waits_for_none() {
    let (scratch, gate) = (Scratch::new(), Gate::shut());
    scratch.write("in.jsonl", records(0..300, 0, 0));
    let spout = |rate| format!("{{type: file, path: in.jsonl, {FIELDS}, rate: {rate}/s}}");
    let manifest = scratch.manifest(&format!(
        "slo: {{latency: 1m}}\nblocks: {{period: 200ms, slots: 1}}\nspouts: {{in: {}, other: {}}}\nbolts: {{{}}}\n\
         sinks: {{a: {{type: count, from: gate}}, b: {{type: count, from: other, optional: skip}}}}",
        spout(1000),
        spout(150),
        gate_bolt(&gate.service)
    ));
    let topology = in_process::start(manifest, &[]);
    let (mut handle, mut samples) = (topology.handle(), Vec::new());
    wait_until("it has been read while the primary is stuck", || {
        samples.extend(handle.sample());
        samples.last().unwrap().optional[0].so_far.offered() == 300
    });
    gate.open();
    samples.extend(std::iter::from_fn(|| handle.sample()));
    let jobs = samples.iter().flat_map(|sample| &sample.jobs).flat_map(|jobs| &jobs.ended);
    assert_eq!((jobs.map(|job| job.records).sum::<u64>(), topology.wait().records_in), (300, 300));
}

#[test]
fn a_window_can_follow_a_lookup() {
    let (scratch, gate) = (Scratch::new(), Gate::shut());
    gate.open();
    scratch.write("in.jsonl", records(0..120, 7, 0));
    let lookup = format!("bolts: {{{}, sums: {{type: window, from: gate,", gate_bolt(&gate.service));
    let manifest = manifest("in.jsonl", "out: {type: file, from: sums, path: out.jsonl}");
    scratch.manifest(&manifest.replace("bolts: {sums: {type: window, from: in,", &lookup));
    scratch.run(&RUN).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "line"), [(0..60).sum::<i64>(), (60..120).sum()]);
}

#[test]
fn a_change_of_mode_is_named() {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", records(0..10, -1, 0));
    let sinks = |mode| {
        format!("a: {{type: count, from: in}}, b: {{type: file, from: in, path: b, optional: {mode}}}")
    };
    scratch.manifest(&manifest("in.jsonl", &sinks("catch_up")));
    scratch.run(&RESUME).succeeds();
    scratch.manifest(&manifest("in.jsonl", &sinks("skip")));
    scratch
        .run(&RESUME)
        .exits_with(2)
        .says("`b`: its `optional` changed from `catch_up` to `skip`")
        .says("`in`: its sink's `optional` changed from `catch_up` to `skip`");
}
