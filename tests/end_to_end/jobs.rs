//! `blocks.period`: blocks that are released as jobs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use serde_json::Value;

use crate::support::http::{Response, Service};
use crate::support::{Scratch, counts, integers, sorted};

const LAWS: [&str; 3] = ["auto", "paper", "30ms"];

fn jobs(scratch: &Scratch) -> Vec<Value> {
    scratch.json("report.json")["jobs"].as_array().unwrap().clone()
}

#[test]
fn under_every_law_each_record_is_in_one_job_and_comes_out_in_order() {
    for law in LAWS {
        let scratch = Scratch::new();
        let manifest = format!(
            "blocks: {{period: 100ms, interval: {law}}}\n\
             tuning: {{mode: off, limits: {{threads: 3}}}}\n\
             spouts: {{in: {{type: generator, dataset: ids, count: 3000, rate: 3000/s, parallelism: 3}}}}\n\
             sinks: {{out: {{type: file, from: in, path: out.jsonl}}}}"
        );
        scratch.run_manifest(&manifest, &["--report", "report.json"]).succeeds();
        assert_eq!(integers(&scratch.rows("out.jsonl"), "id"), Vec::from_iter(0..3000));
        let jobs = jobs(&scratch);
        assert_eq!(integers(&jobs, "records").iter().sum::<i64>(), 3000, "{law}");
        assert!(
            jobs.iter()
                .all(|job| job["block_interval_ms"].as_f64() > Some(0.0) && job["tasks"].as_u64() > Some(0))
        );
    }
}

#[test]
fn a_paced_file_makes_no_more_than_a_job_a_period() {
    let scratch = Scratch::new();
    scratch.write("in.txt", "a line\n".repeat(1000));
    let manifest = "blocks: {period: 400ms}\n\
                    spouts: {in: {type: file, path: in.txt, format: lines, rate: 1000/s}}\n\
                    sinks: {out: {type: count, from: in}}";
    scratch.run_manifest(manifest, &["--report", "report.json"]).succeeds();
    let periods = scratch.json("report.json")["wall_seconds"].as_f64().unwrap() / 0.4;
    assert!(jobs(&scratch).len() as f64 <= periods + 1.0);
}

#[test]
fn with_no_input_the_interval_is_not_zero() {
    for law in LAWS {
        let scratch = Scratch::new();
        scratch.write("in.txt", "");
        let manifest = format!(
            "blocks: {{period: 100ms, interval: {law}}}\n\
             spouts: {{in: {{type: file, path: in.txt, format: lines, follow: true}}}}\n\
             sinks: {{out: {{type: count, from: in}}}}"
        );
        scratch.run_manifest(&manifest, &["--report", "report.json", "--duration", "300ms"]).succeeds();
        assert!(scratch.json("report.json")["timeline"][0]["block_interval_ms"].as_f64() > Some(0.0));
    }
}

#[test]
fn a_stop_waits_for_a_long_block_that_is_getting_on() {
    let (scratch, service) = (Scratch::new(), Service::owners(Duration::from_secs(2)));
    let url = service.url();
    let manifest = format!(
        "slo: {{latency: 10m}}\nblocks: {{period: 1m, interval: 1m}}\n\
         spouts: {{in: {{type: generator, dataset: ids, rate: [{{for: 10ms, at: 900/s}}, {{for: 1h, at: 0/s}}]}}}}\n\
         bolts: {{owner: {{type: http_lookup, from: in, url: '{url}/owners/{{id}}', fields: {{owner: string}}}}}}\n\
         sinks: {{out: {{type: file, from: owner, path: out.jsonl}}}}"
    );
    scratch.run_manifest(&manifest, &["--duration", "1s"]).succeeds();
    assert_eq!(integers(&scratch.rows("out.jsonl"), "id"), Vec::from_iter(0..9));
}

#[test]
fn a_block_takes_one_slot_and_no_more_run_than_there_are() {
    let (running, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let service = Service::start(Duration::ZERO, move |_| {
        seen.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        running.fetch_sub(1, SeqCst);
        Response::json(r#"{"owner": "x"}"#)
    });
    for (blocks, slots) in
        [("interval: 10ms, slots: 3", 3), ("interval: auto, slots: 3", 3), ("interval: 5s", 1)]
    {
        let (scratch, url) = (Scratch::new(), service.url());
        let manifest = format!(
            "slo: {{latency: 10s}}\nblocks: {{period: 500ms, {blocks}}}\ntuning: {{mode: off}}\n\
             spouts: {{in: {{type: generator, dataset: ids, rate: [{{for: 300ms, at: 200/s}}]}}}}\n\
             bolts: {{owner: {{type: http_lookup, from: in, url: '{url}/{{id}}', fields: {{owner: string}}, parallelism: 8}}}}\n\
             sinks: {{out: {{type: file, from: owner, path: out.jsonl}}}}"
        );
        scratch.run_manifest(&manifest, &[]).succeeds();
        assert_eq!(integers(&scratch.rows("out.jsonl"), "id"), Vec::from_iter(0..60));
        assert!((1..=slots).contains(&most.swap(0, SeqCst)), "{blocks}");
    }
}

#[test]
fn windows_in_jobs_are_exact_through_kills() {
    let manifest = |blocks: &str, rate: &str| {
        format!(
            "{blocks}\n\
             spouts: {{in: {{type: generator, dataset: sensors, keys: 10, count: 3000, event_time: {{field: time}}{rate}}}}}\n\
             bolts: {{w: {{type: window, from: in, size: 20s, group_by: [device], compute: {{n: count(*), top: max(value)}}}}}}\n\
             sinks: {{out: {{type: file, from: w, path: out.jsonl}}}}"
        )
    };
    let plain = Scratch::new();
    plain.run_manifest(&manifest("", ""), &[]).succeeds();
    let scratch = Scratch::new();
    scratch.manifest(&manifest("blocks: {period: 50ms}", ", rate: 2000/s"));
    let (_, kills) = scratch.run_through_kills(&["run", "m.yaml", "--state-dir", "state"], 3);
    assert!(kills > 0);
    assert_eq!(sorted(scratch.rows("out.jsonl")), sorted(plain.rows("out.jsonl")));
}

#[test]
fn bulk_input_and_a_stop_do_not_wait_for_the_period() {
    let manifest = |spout: &str| {
        format!(
            "slo: {{latency: 10h}}\nblocks: {{period: 1h}}\n\
             spouts: {{in: {{type: file, format: lines, path: {spout}}}}}\n\
             bolts: {{n: {{type: aggregate, from: in, group_by: [line], compute: {{n: count(*)}}}}}}\n\
             sinks: {{out: {{type: file, from: n, path: out.jsonl}}}}"
        )
    };
    let (scratch, input) = (Scratch::new(), "a\nb\n".repeat(100_000));
    scratch.write("in.txt", &input);
    scratch.run_manifest(&manifest("in.txt"), &[]).succeeds();
    let expected = counts(&scratch.rows("out.jsonl"), &["line"], "n");
    assert_eq!(Vec::from_iter(expected.values()), [&100_000; 2]);

    scratch.manifest(&manifest("'-'"));
    let mut running = scratch.spawn(&["run", "m.yaml", "--overwrite"]);
    running.feed(input);
    running.close_input();
    running.wait().succeeds();
    assert_eq!(counts(&scratch.rows("out.jsonl"), &["line"], "n"), expected);
}

#[test]
fn an_slo_that_the_period_makes_impossible_is_refused_with_the_arithmetic() {
    for (keys, message) in [
        ("blocks: {period: 1s}", "50ms + 1s = 1.05s leaves the job no time within the SLO of 1s"),
        ("slo: {latency: 1500ms}\nblocks: {period: 1s, interval: paper}", "800ms + 1s = 1.8s"),
        ("slo: {latency: 3s}\nblocks: {period: 1s, interval: 2s}", "2s + 1s = 3s"),
        ("blocks: {period: 1ms}", "under 10ms"),
        ("blocks: {slots: 4}", "without a `period`"),
    ] {
        let scratch = Scratch::new();
        scratch.manifest(&format!("{keys}\nspouts: {{in: {{type: generator, dataset: ids}}}}\nsinks: {{out: {{type: count, from: in}}}}"));
        scratch.run(&["validate", "m.yaml"]).exits_with(2).says(message);
    }
}
