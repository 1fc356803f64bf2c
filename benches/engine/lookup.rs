//! The sidecar following `lookup.yaml`'s load up and down, judged from the report's timeline. The
//! manifest fixes the steps, so this does not scale.

use std::collections::BTreeMap;
use std::time::Duration;

use orientstream_datasets::Dataset;
use serde::Deserialize;
use serde_json::json;

use crate::Scale;
use crate::support::http::Service;
use crate::support::{Scratch, example, generate};
use crate::table::Figure;

const SERVICE_TIME: Duration = Duration::from_millis(20);
const SLO_MS: f64 = 1000.0;
const RISE_AT: f64 = 10.0;
const FALL_AT: f64 = 30.0;
const LOW_RATE: f64 = 30.0;
const HIGH_RATE: f64 = 400.0;
const RECORDS: usize = 8900;

#[derive(Deserialize)]
struct Report {
    timeline: Vec<Second>,
    redeploys: Vec<serde_json::Value>,
}

#[derive(Deserialize)]
struct Second {
    at_seconds: f64,
    latency_p99_ms: f64,
    parallelism: BTreeMap<String, f64>,
}

pub fn run(_: Scale) -> Vec<Figure> {
    let Report { timeline, redeploys } = run_example();
    let between = |from, to| timeline.iter().filter(move |it| it.at_seconds > from && it.at_seconds <= to);
    let executors = |second: &Second| second.parallelism["owner"];
    let twice_needed = |rate: f64| 2.0 * (rate * SERVICE_TIME.as_secs_f64()).ceil();

    let recovered = holds_from(between(RISE_AT, f64::INFINITY), |it| it.latency_p99_ms < SLO_MS);
    let settled = between(FALL_AT - 5.0, FALL_AT).map(executors).fold(0.0, f64::max);
    let given_back =
        holds_from(between(FALL_AT, f64::INFINITY), |it| executors(it) <= twice_needed(LOW_RATE));
    let worst_ms = timeline.iter().map(|it| it.latency_p99_ms).fold(0.0, f64::max);
    vec![
        Figure::new("p99 under the SLO, after the rise", recovered - RISE_AT, "s").at_most(10.0),
        Figure::new("settled on", settled, "executors").at_most(twice_needed(HIGH_RATE)),
        Figure::new("executors given back, after the fall", given_back - FALL_AT, "s").at_most(15.0),
        Figure::new("worst second's p99", worst_ms, "ms"),
        Figure::new("changes made", redeploys.len() as f64, "redeploys"),
    ]
}

/// The time from which `holds` is true to the end, or infinity.
fn holds_from<'a>(
    seconds: impl DoubleEndedIterator<Item = &'a Second>,
    holds: impl Fn(&Second) -> bool,
) -> f64 {
    seconds.rev().take_while(|second| holds(second)).last().map_or(f64::INFINITY, |second| second.at_seconds)
}

fn run_example() -> Report {
    let (scratch, service) = (Scratch::new(), Service::owners(SERVICE_TIME));
    scratch.write("in.jsonl", generate(Dataset::Ids, 0, None, RECORDS));
    let (manifest, service_url) = (example("lookup.yaml"), format!("--set=service={}", service.url()));
    let files = ["--set=input=in.jsonl", "--set=output=out.jsonl", "--report=report.json"];
    scratch.run(&[&["run", &manifest, &service_url], &files[..]].concat()).succeeds();
    let expected = (0..RECORDS).map(|id| json!({"id": id, "owner": format!("owner-{id}")}));
    assert!(
        scratch.rows("out.jsonl").into_iter().eq(expected),
        "the output is not the input with its owners"
    );
    serde_json::from_value(scratch.json("report.json")).unwrap()
}
