//! `simulate`, calibrated on real runs of a lookup whose cost is known.

use std::time::Duration;

use serde_json::Value;

use crate::support::Scratch;
use crate::support::http::Service;

const HOURS: &str = "time,load\n2026-01-05 00:00,10\n2026-01-05 01:00,100\n2026-01-05 02:00,10\n";

fn set_up(service: &str) -> Scratch {
    let scratch = Scratch::new();
    let manifest = format!(
        "version: 1
name: enrich
spouts:
  ids: {{type: generator, dataset: ids, rate: 40/s}}
bolts:
  owner: {{type: http_lookup, from: ids, url: '{service}/owners/{{id}}', fields: {{owner: string}}}}
sinks:
  out: {{type: file, from: owner, path: out.jsonl, format: json}}"
    );
    scratch.write("m.yaml", manifest);
    scratch.write("load.csv", HOURS);
    scratch
}

fn simulate(scratch: &Scratch, flags: &str) -> String {
    let line = format!("simulate m.yaml --trace load.csv {flags}");
    scratch.run(&Vec::from_iter(line.split(' '))).succeeds().stdout
}

#[test]
fn hours_are_replayed_from_stored_samples_with_the_executors_that_littles_law_asks_for() {
    let service = Service::owners(Duration::from_millis(20));
    let scratch = set_up(&service.url());
    scratch.run(&["run", "m.yaml", "--state-dir=state", "--duration=6s"]).succeeds();
    let (written, requests) = (scratch.read("out.jsonl"), service.requests());
    let flags = "--store state --peak 400/s --json --report report.json";
    let answer = simulate(&scratch, flags);
    assert_eq!(answer, simulate(&scratch, flags));
    assert_eq!((scratch.read("out.jsonl"), service.requests()), (written, requests));

    let (answer, report): (Value, _) = (serde_json::from_str(&answer).unwrap(), scratch.json("report.json"));
    assert_eq!((&report["simulated"], answer["seconds"].as_f64()), (&Value::Bool(true), Some(3.0 * 3600.0)));
    assert!(
        report["latency_ms"]["p99"].as_f64() > Some(20.0) && report["records_out"].as_u64() > Some(1_000_000)
    );
    for input in ["load.csv", "state/sidecar.db"] {
        let command = ["simulate", "m.yaml", "--trace=load.csv", "--store=state", "--report", input];
        scratch.run(&command).exits_with(2).says("give it a path of its own");
    }
    let seconds = answer["calibration"]["operators"][2]["points"][0]["seconds"].as_f64().unwrap();
    assert!(seconds >= 0.02, "{seconds}");
    let executors_at = |hours: f64| {
        let mut timeline = report["timeline"].as_array().unwrap().iter();
        timeline.find(|it| it["at_seconds"].as_f64() > Some(3600.0 * hours)).unwrap()["parallelism"]["owner"]
            .as_u64()
    };
    assert!(executors_at(1.5) >= Some(8) && executors_at(2.5) < executors_at(1.5));
    assert!(
        simulate(&scratch, "--store state --duration 10m")
            .starts_with("Simulated: `enrich` for 10.0 minutes")
    );
}

#[test]
fn without_a_store_it_measures_for_itself_and_leaves_the_sink_alone() {
    let service = Service::owners(Duration::from_millis(20));
    let scratch = set_up(&service.url());
    let answer = simulate(&scratch, "--trial-length 3s --duration 5m --workers 4 --cores 64");
    assert!(answer.contains("on up to 4 workers of 64 threads") && service.requests() > 0, "{answer}");
    assert!(!scratch.path("out.jsonl").exists());
}

#[test]
fn a_bad_trace_is_refused_with_its_line_before_anything_runs() {
    let scratch = set_up("http://127.0.0.1:9");
    for (trace, why) in [
        ("time,load\n", "it has no numbers"),
        ("2026-01-05,1\n2026-01-06,-2\n", "line 2 ends in `-2`"),
        ("2026-01-06,1\n2026-01-05,2\n", "line 2 is not later than the row before it"),
        ("1/5/2026,1\n1/6/2026,2\n", "line 1 does not start with a time"),
        ("2026-01-05,0\n2026-01-06,0\n", "its load is 0 throughout"),
        ("2020-01-05,1\n2026-01-05,1\n", "give a `--duration`"),
    ] {
        scratch.write("load.csv", trace);
        scratch.run(&["simulate", "m.yaml", "--trace=load.csv"]).exits_with(2).says("load.csv").says(why);
    }
}
