//! Optional queries. A query is left without room by a lookup that the test holds back, never by timing.

mod catch_up;
mod kafka;
mod planning;
mod rotation;
mod skip;
mod stuck;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use orientstream_datasets::Dataset;
use serde_json::{Value, json};

use crate::support::http::{Response, Service};
use crate::support::{Scratch, counts, example, generate, integers, parse_rows, wait_until};

const RUN: [&str; 4] = ["run", "m.yaml", "--report", "report.json"];
const RESUME: [&str; 6] = ["run", "m.yaml", "--report", "report.json", "--state-dir", "state"];
const FIELDS: &str = "format: json, fields: {n: int64, at: timestamp, gate: string}";

/// A service that answers only once it is opened. A lookup asks it about the records that have a `gate`.
struct Gate {
    service: Service,
    is_open: Arc<AtomicBool>,
}

impl Gate {
    fn shut() -> Self {
        let is_open = Arc::new(AtomicBool::new(false));
        let seen = is_open.clone();
        let service = Service::start(Duration::ZERO, move |_| {
            wait_until("the gate opens", || seen.load(SeqCst));
            Response::json(r#"{"passed": true}"#)
        });
        Self { service, is_open }
    }

    fn open(&self) {
        self.is_open.store(true, SeqCst);
    }

    fn is_reached(&self) -> bool {
        self.service.requests() > 0
    }
}

/// The bolt `gate`, which reads `in`.
fn gate_bolt(service: &Service) -> String {
    let url = service.url();
    format!(
        "gate: {{type: http_lookup, from: in, url: '{url}/{{gate}}', fields: {{passed: bool}}, timeout: 1h}}"
    )
}

/// Record `n` is on line `n + 1`, and happened at second `n` of 2024.
fn records(numbers: Range<i64>, gated: i64, padding: usize) -> String {
    let record = |n: i64| {
        let gate = (n == gated).then_some("shut");
        format!(
            "{}\n",
            json!({"n": n, "at": 1_704_067_200 + n, "gate": gate, "padding": " ".repeat(padding)})
        )
    };
    numbers.map(record).collect()
}

fn numbers(scratch: &Scratch, file: &str) -> Vec<i64> {
    integers(&parse_rows(&scratch.lines_so_far(file)), "n")
}

fn first_query(scratch: &Scratch) -> Value {
    scratch.json("report.json")["optional"][0].clone()
}

fn assert_log_counts(scratch: &Scratch, logs: &str) {
    let (mut errors, mut others) = (BTreeMap::new(), BTreeMap::new());
    for log in parse_rows(logs) {
        match log["severity"].as_str().unwrap() {
            "error" => *errors.entry(log["code"].to_string()).or_insert(0) += 1,
            severity => *others.entry(format!("{severity}/{}", log["code"])).or_insert(0) += 1,
        }
    }
    assert!(errors.len() > 2 && others.len() > 2);
    assert_eq!(counts(&scratch.rows("errors.jsonl"), &["code"], "messages"), errors);
    assert_eq!(counts(&scratch.rows("others.jsonl"), &["severity", "code"], "messages"), others);
}

#[test]
fn the_example_ends_exact_as_it_is_and_when_paced() {
    let (manifest, logs) = (example("primary-and-optional.yaml"), generate(Dataset::Logs, 1, None, 20_000));
    let steps = "[{for: 1s, at: 1000/s}, {for: 20ms, at: 900000/s}, {for: 1s, at: 2000/s}]";
    let paced = std::fs::read_to_string(&manifest)
        .unwrap()
        .replace("${input}", &format!("${{input}}\n    rate: {steps}"));
    for manifest in [&*manifest, "paced.yaml"] {
        let scratch = Scratch::new();
        scratch.write("logs.jsonl", &logs);
        scratch.write("paced.yaml", &paced);
        let files =
            ["input=logs.jsonl", "errors=errors.jsonl", "others=others.jsonl"].map(|file| ["--set", file]);
        let run =
            scratch.run(&[&["run", manifest, "--report", "report.json"], files.as_flattened()].concat());
        run.succeeds().says("optional `others_out` covers 100%");
        assert_log_counts(&scratch, &logs);
        let (report, query) = (scratch.json("report.json"), first_query(&scratch));
        assert_eq!([&report["records_in"], &query["records"], &query["behind"]], [20_000, 20_000, 0]);
        assert!(integers(report["timeline"].as_array().unwrap(), "optional_tasks").iter().sum::<i64>() > 0);
    }
}

#[test]
fn a_bad_record_is_one_dead_letter_whichever_queries_it_fails() {
    for mode in ["skip", "catch_up"] {
        let scratch = Scratch::new();
        scratch.write("in.csv", "b;a\n1;1\n2;x\nx;3\nx;x\n5;5\n");
        let manifest = format!(
            "slo: {{latency: 1m}}\nspouts: {{in: {{type: file, path: in.csv, format: csv, fields: {{a: int64, b: int64}}}}}}\n\
             bolts: {{a: {{type: sql, query: SELECT a AS n FROM \"in\"}}, b: {{type: sql, query: SELECT b AS n FROM \"in\"}}}}\n\
             sinks: {{one: {{type: file, from: a, path: a.jsonl}}, two: {{type: file, from: b, path: b.jsonl, optional: {mode}}}}}"
        );
        scratch.manifest(&manifest);
        scratch.run(&RESUME).succeeds();
        assert_eq!([numbers(&scratch, "a.jsonl"), numbers(&scratch, "b.jsonl")], [[1, 3, 5], [1, 2, 5]]);
        let mut places: Vec<_> =
            scratch.rows("state/dead-letters.jsonl").iter().map(|it| it["place"].to_string()).collect();
        places.sort();
        assert_eq!(places, [3, 4, 5].map(|line| format!("\"in.csv:{line}\"")));
        assert_eq!(scratch.json("report.json")["dead_letters"], 3);
    }
}

#[test]
fn a_lookup_that_both_queries_run_keeps_to_its_rate_in_sum() {
    let (scratch, service) = (Scratch::new(), Service::owners(Duration::ZERO));
    scratch.manifest(&format!(
        "spouts: {{in: {{type: generator, dataset: ids, count: 20}}}}\nslo: {{latency: 1m}}\n\
         bolts: {{owner: {{type: http_lookup, from: in, url: '{}/owners/{{id}}', fields: {{owner: string}}, max_rate: 10/s}}}}\n\
         sinks: {{one: {{type: count, from: owner}}, two: {{type: count, from: owner, optional: catch_up}}}}",
        service.url()
    ));
    let started = Instant::now();
    scratch.run(&RUN).succeeds();
    assert_eq!(service.requests(), 40);
    assert!(started.elapsed() >= Duration::from_millis(3900));
}

fn failing_lookup(service: &Service, mode: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", records(0..500, 100, 0));
    scratch.manifest(&format!(
        "slo: {{latency: 1m}}\nblocks: {{interval: 50ms}}\ncheckpoints: {{interval: 200ms}}\n\
         spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}, rate: 1000/s}}}}\nbolts: {{{}}}\n\
         sinks: {{all: {{type: file, from: in, path: all.jsonl}}, some: {{type: file, from: gate, path: some.jsonl, optional: {mode}}}}}",
        gate_bolt(service)
    ));
    scratch
}

#[test]
fn a_query_that_fails_leaves_the_primary_to_finish() {
    let service = Service::start(Duration::ZERO, |_| Response::status(403));
    for mode in ["skip", "catch_up"] {
        let scratch = failing_lookup(&service, mode);
        scratch.run(&RUN).exits_with(1).says("the primary query is done, but optional `some` has failed");
        assert_eq!(numbers(&scratch, "all.jsonl"), Vec::from_iter(0..500));
        assert!(first_query(&scratch)["failure"].as_str().unwrap().contains("403"));
    }
}

#[test]
fn a_query_that_fails_restarts_alone_from_its_checkpoint() {
    let answer =
        |number| if number == 0 { Response::status(403) } else { Response::json(r#"{"passed": true}"#) };
    let service = Service::start(Duration::ZERO, move |request| answer(request.number));
    let scratch = failing_lookup(&service, "catch_up");
    scratch.run(&RESUME).succeeds().says("restarting it from its last checkpoint");
    assert_eq!(numbers(&scratch, "some.jsonl"), Vec::from_iter(0..500));
    assert_eq!(
        [&first_query(&scratch)["restarts"], &scratch.json("report.json")["restarts"]],
        [&json!(1), &json!([])]
    );
}
