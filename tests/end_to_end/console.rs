//! The console in Chromium. The steps and what they check are in `tests/browser`.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::broker::{Topic, brokers};
use crate::support::http::Service;
use crate::support::server::{OPERATOR, Served, VIEWER};
use crate::support::{Running, Scratch};

const MARKUP: &str = "<img id=injected src=x>";
/// A holder's name is one word.
const OPERATOR_NAME: &str = "<i/id=injected>olga</i>";
/// One executor can do 50 lookups a second.
const LOOKUP: Duration = Duration::from_millis(20);
const CALM_RATE: f64 = 15.0;
const HIGH_RATE: f64 = 120.0;

fn script(name: &str, served: &Served) -> Command {
    let mut script = xtask::node::browser_script(name).unwrap();
    script.env("CONSOLE_URL", &served.url).env("OPERATOR_TOKEN", OPERATOR).env("VIEWER_TOKEN", VIEWER);
    script
}

fn manifest(topic: &Topic, service: &Service) -> String {
    let (brokers, topic, service) = (brokers(), &topic.name, service.url());
    format!(
        "version: 1
name: enrich
slo: {{latency: 1s}}
tuning: {{mode: recommend}}
spouts:
  events:
    type: kafka
    brokers: {brokers}
    topic: {topic}
    start: earliest
    format: json
    fields: {{id: int64, remark: string}}
bolts:
  owner:
    type: http_lookup
    from: events
    url: {service}/owners/{{id}}
    fields: {{owner: string}}
    parallelism: {{min: 1, max: 32}}
sinks:
  out: {{type: file, from: owner, path: enriched.jsonl, format: json}}
"
    )
}

#[test]
#[ignore = "needs Kafka and Chromium"]
fn an_operator_approves_a_recommendation_and_the_latency_recovers() {
    let (scratch, topic, service) = (Scratch::new(), Topic::fresh("console", 1), Service::owners(LOOKUP));
    scratch.write("tokens", format!("{OPERATOR_NAME} operator {OPERATOR}\n"));
    let served = scratch.serve(&["--tokens=tokens", "--allow-dir=."]);
    topic.produce([MARKUP]);
    let mut command = script("review.js", &served);
    command
        .env("MANIFEST", manifest(&topic, &service))
        .env("MARKUP", MARKUP)
        .env("OPERATOR_NAME", OPERATOR_NAME);
    let mut browser = Running::start(command);

    let (mut sent, mut due, mut last) = (0, 0.0, Instant::now());
    while !browser.has_ended() {
        let told = browser.stdout();
        // Records that waited for the submission would be a backlog, and call for a recommendation themselves.
        let rate = [("raise the load", HIGH_RATE), ("start the load", CALM_RATE)]
            .into_iter()
            .find(|it| told.contains(it.0));
        let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
        due += rate.map_or(0.0, |(_, rate)| rate * elapsed.as_secs_f64());
        while f64::from(sent) < due {
            topic.send(0, Some(json!({"id": sent, "remark": MARKUP}).to_string().as_bytes()));
            sent += 1;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    browser.wait().succeeds();

    let status = served.status("enrich");
    assert_eq!(status["totals"]["redeploys"], 2, "only the approval and its rollback are carried out");
    assert_eq!(status["configuration"]["parallelism"]["owner"], 1);
    served.stop();
}

#[test]
#[ignore = "needs Chromium"]
fn a_topology_is_operated_from_the_console_across_a_restart_of_the_server() {
    let scratch = Scratch::new();
    let served = scratch.serve(&[scratch.tokens()]);
    let (mut browser, address) = (Running::start(script("operating.js", &served)), served.same_address());
    browser.wait_until("it has replaced the topology", |it| it.stdout().contains("stop the server"));
    served.stop();
    browser.wait_until("it misses the server", |it| it.stdout().contains("start the server"));
    let served = scratch.serve(&[scratch.tokens(), &address]);
    browser.wait().succeeds();
    let submitted = served.get("/topologies/word-count/manifest");
    assert!(submitted["manifest"].as_str().unwrap().contains("max(word)"), "{submitted}");
}
