//! The sidecar following `lookup.yaml`'s load up and down, judged from the report's timeline. The
//! manifest fixes the steps, so this does not scale.

use std::collections::BTreeMap;
use std::time::Duration;

use orientstream_datasets::Dataset;
use orientstream_spec::Redeploy;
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
    redeploys: Vec<Redeploy>,
}

#[derive(Deserialize)]
struct Second {
    at_seconds: f64,
    latency_p99_ms: f64,
    parallelism: BTreeMap<String, f64>,
}

pub fn run(_: Scale) -> Vec<Figure> {
    let Report { timeline, redeploys } = run_example(|manifest| manifest, RECORDS);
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

/// The same from 100 a second, with nothing learned beforehand. It ends as the high step does.
pub fn fourfold(_: Scale) -> Vec<Figure> {
    let Report { timeline, redeploys } = run_example(|manifest| manifest.replace("30/s", "100/s"), 9000);
    let after = || timeline.iter().filter(|it| it.at_seconds > RISE_AT + 0.5);
    let last_late = after().rfind(|it| it.latency_p99_ms >= SLO_MS).map_or(RISE_AT, |it| it.at_seconds);
    let needed = redeploys.iter().filter(|it| (RISE_AT..RISE_AT + 5.0).contains(&it.at_seconds));
    vec![
        Figure::new("p99 back under the SLO", last_late - RISE_AT, "s").at_most(5.0),
        Figure::new("changes in the first 5 s", needed.count() as f64, "redeploys").at_most(2.0),
        Figure::new("worst second's p99", after().map(|it| it.latency_p99_ms).fold(0.0, f64::max), "ms"),
    ]
}

/// The time from which `holds` is true to the end, or infinity.
fn holds_from<'a>(
    seconds: impl DoubleEndedIterator<Item = &'a Second>,
    holds: impl Fn(&Second) -> bool,
) -> f64 {
    seconds.rev().take_while(|second| holds(second)).last().map_or(f64::INFINITY, |second| second.at_seconds)
}

fn run_example(edit: fn(String) -> String, records: usize) -> Report {
    let (scratch, service) = (Scratch::new(), Service::owners(SERVICE_TIME));
    scratch.write("in.jsonl", generate(Dataset::Ids, 0, None, records));
    scratch.write("lookup.yaml", edit(std::fs::read_to_string(example("lookup.yaml")).unwrap()));
    let service_url = format!("--set=service={}", service.url());
    let files = ["--set=input=in.jsonl", "--set=output=out.jsonl", "--report=report.json"];
    scratch.run(&[&["run", "lookup.yaml", &service_url], &files[..]].concat()).succeeds();
    let expected = (0..records).map(|id| json!({"id": id, "owner": format!("owner-{id}")}));
    assert!(
        scratch.rows("out.jsonl").into_iter().eq(expected),
        "the output is not the input with its owners"
    );
    serde_json::from_value(scratch.json("report.json")).unwrap()
}
