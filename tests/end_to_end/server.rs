//! `serve`, `sidecar`, and the commands that talk to a server.

mod access;
mod approvals;
mod confinement;
mod lifecycle;
mod mistakes;
mod monitoring;

use std::time::Duration;

use serde_json::Value;

use crate::support::http::Service;

/// A topology that runs until it is stopped.
fn steady(name: &str) -> String {
    format!(
        "version: 1
name: {name}
spouts:
  ids: {{type: generator, dataset: ids, rate: 200/s}}
bolts:
  even: {{type: filter, from: ids, where: id % 2 = 0}}
sinks:
  out: {{type: count, from: even}}
"
    )
}

/// `enrich`, whose `owner` needs several executors and starts with one.
fn undersized(service: &Service) -> String {
    format!(
        "version: 1
name: enrich
spouts:
  ids: {{type: generator, dataset: ids, rate: 100/s}}
bolts:
  owner: {{type: http_lookup, from: ids, url: '{}/owners/{{id}}', fields: {{owner: string}}}}
sinks:
  out: {{type: count, from: owner}}
",
        service.url()
    )
}

fn slow_service() -> Service {
    Service::owners(Duration::from_millis(20))
}

fn has_read(status: &Value) -> bool {
    status["totals"]["records_in"].as_u64() > Some(0)
}

fn executors(status: &Value) -> u64 {
    status["configuration"]["parallelism"]["owner"].as_u64().unwrap_or(0)
}
