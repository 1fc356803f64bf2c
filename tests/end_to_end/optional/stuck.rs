//! A query whose service hangs or is down holds up neither a stop nor another query.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::{FIELDS, Gate, RESUME, RUN, first_query, gate_bolt, numbers, records};
use crate::support::Scratch;
use crate::support::http::{Response, Service};

/// The query has finished 100 records, and is stopped while it waits for the last of 50 more.
fn stopped(mode: &str, service: &Service) -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch.write("in.jsonl", records(0..100, -1, 0));
    scratch.manifest(&format!(
        "slo: {{latency: 1m}}\nblocks: {{interval: 50ms}}\ncheckpoints: {{interval: 20ms}}\n\
         spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}, follow: true}}}}\nbolts: {{{}}}\n\
         sinks: {{all: {{type: file, from: in, path: all.jsonl}}, out: {{type: file, from: gate, path: out.jsonl, optional: {mode}}}}}",
        gate_bolt(service)
    ));
    let (mut running, requests) = (scratch.spawn(&RESUME), service.requests());
    running.wait_until("it is level", |_| numbers(&scratch, "out.jsonl").len() == 100);
    let mut file = std::fs::File::options().append(true).open(scratch.path("in.jsonl")).unwrap();
    std::io::Write::write_all(&mut file, records(100..150, 149, 0).as_bytes()).unwrap();
    running.wait_until("it is stuck", |_| {
        service.requests() > requests && numbers(&scratch, "all.jsonl").len() == 150
    });
    running.signal(Signal::INT);
    let stderr = running.wait().succeeds().stderr;
    assert_eq!(scratch.json("report.json")["records_out"], 150 + numbers(&scratch, "out.jsonl").len());
    (scratch, stderr)
}

#[test]
fn a_stop_cuts_catch_up_off_and_the_next_run_ends_exact() {
    let gate = Gate::shut();
    let (scratch, stderr) = stopped("catch_up", &gate.service);
    let query = first_query(&scratch);
    assert_eq!([&query["records"], &query["missed"], &query["behind"]], [100, 0, 50]);
    assert!(query["failure"].is_null() && stderr.contains("it stopped 50 records behind"), "{stderr}");

    gate.open();
    scratch.write("m.yaml", scratch.read("m.yaml").replace("follow: true", "follow: false"));
    scratch.run(&RESUME).succeeds();
    assert_eq!(numbers(&scratch, "out.jsonl"), Vec::from_iter(0..150));
}

#[test]
fn a_stop_cuts_skip_off_and_the_rest_is_one_gap() {
    let down = Service::start(Duration::ZERO, |_| Response::status(503));
    let (scratch, stderr) = stopped("skip", &down);
    assert!(stderr.contains("it missed 50 records, from in.jsonl:101 to in.jsonl:150"), "{stderr}");
    let assert_reported = || {
        let gaps = json!([{"spout": "in", "from": "in.jsonl:101", "to": "in.jsonl:150", "records": 50}]);
        let query = first_query(&scratch);
        assert_eq!([&query["records"], &query["missed"], &query["behind"]], [100, 50, 0]);
        assert_eq!([&query["gaps"], &json!(scratch.rows("state/optional/out/gaps-in.jsonl"))], [&gaps; 2]);
        assert_eq!(numbers(&scratch, "out.jsonl"), Vec::from_iter(0..100));
    };
    assert_reported();
    scratch.write("m.yaml", scratch.read("m.yaml").replace("follow: true", "follow: false"));
    scratch.run(&RESUME).succeeds();
    assert_reported();
}

#[test]
fn an_outage_leaves_the_slots_to_later_queries() {
    let (scratch, down) = (Scratch::new(), Service::start(Duration::ZERO, |_| Response::status(503)));
    scratch.write("in.jsonl", records(0..200, 0, 0));
    scratch.manifest(&format!(
        "slo: {{latency: 1m}}\nblocks: {{period: 200ms, slots: 1}}\n\
         spouts: {{in: {{type: file, path: in.jsonl, {FIELDS}, rate: 200/s}}}}\nbolts: {{{}}}\n\
         sinks:\n  all: {{type: count, from: in}}\n  first: {{type: count, from: gate, optional: skip}}\n  \
           second: {{type: file, from: in, path: second.jsonl, optional: skip}}",
        gate_bolt(&down)
    ));
    let mut running = scratch.spawn(&RUN);
    running.wait_until("the second query has everything", |_| {
        down.requests() > 1 && numbers(&scratch, "second.jsonl").len() == 200
    });
}
