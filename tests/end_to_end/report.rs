//! What `--report` promises.

use serde_json::{Value, json};

use crate::support::Scratch;

const THREE_SECONDS: &str = "
spouts:
  in: {type: generator, dataset: ids, rate: 1000/s, count: 3500}
bolts:
  some: {type: filter, from: in, where: 10 / (id % 1000) = 0, parallelism: 3}
sinks:
  out: {type: count, from: some}";

#[track_caller]
fn number(object: &Value, field: &str) -> f64 {
    object[field].as_f64().unwrap_or_else(|| panic!("no number `{field}` in {object}"))
}

#[test]
fn it_has_the_totals_and_a_timeline() {
    let scratch = Scratch::new();
    scratch.run_manifest(THREE_SECONDS, &["--report", "report.json", "--tuning", "off"]).succeeds();
    let report = scratch.json("report.json");
    // Of each thousand ids, the first divides by zero and the next ten are filtered out.
    let totals = ["records_in", "records_out", "dead_letters", "late_records"].map(|field| &report[field]);
    assert_eq!(json!(totals), json!([3500, 3500 - 4 * 11, 4, 0]));
    assert_eq!(report["redeploys"], json!([]));
    assert!(number(&report, "wall_seconds") > 3.0 && number(&report, "cpu_seconds") > 0.0, "{report}");
    assert!(number(&report, "peak_memory_bytes") > 1e6, "{report}");
    let latency = ["p50", "p99", "max"].map(|field| number(&report["latency_ms"], field));
    assert!(latency[0] > 0.0 && latency.is_sorted(), "{latency:?}");

    let timeline = report["timeline"].as_array().unwrap();
    assert!(timeline.len() >= 2 && timeline.is_sorted_by_key(|it| number(it, "at_seconds")), "{report}");
    assert!(timeline.iter().all(|entry| entry["parallelism"]["some"] == 3), "{report}");
    for field in ["rate", "latency_p99_ms", "cores", "memory_bytes", "block_interval_ms", "threads"] {
        assert!(timeline.iter().map(|entry| number(entry, field)).sum::<f64>() > 0.0, "{field}: {report}");
    }
}

#[test]
fn bulk_input_is_first_sampled_long_before_its_end() {
    let scratch = Scratch::new();
    scratch.write("in", "a\n".repeat(3_000_000));
    let manifest = "tuning: {limits: {threads: 2}}\n\
                    spouts: {in: {type: file, path: in, format: lines}}\nsinks: {out: {type: count, from: in}}";
    scratch.run_manifest(manifest, &["--report", "report.json"]).succeeds();
    let first = &scratch.json("report.json")["timeline"][0];
    assert!(number(first, "rate") * number(first, "at_seconds") < 1e6, "{first}");
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_the_run() {
    let manifest =
        "spouts: {in: {type: generator, dataset: ids, rate: 1/s}}\nsinks: {out: {type: count, from: in}}";
    Scratch::new()
        .run_manifest(manifest, &["--report", "absent/report.json"])
        .exits_with(2)
        .says("report.json");
}
