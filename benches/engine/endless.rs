//! The paper's three workloads, on input that never runs out.

use crate::support::Scratch;

/// The bolts and sinks of a shipped topology, behind generators that never run out.
pub struct Workload {
    pub name: &'static str,
    pub shipped: &'static str,
    start: &'static str,
    pub vary: &'static [&'static str],
}

pub const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "traffic",
        shipped: include_str!("../../topologies/traffic.yaml"),
        start: "params: {output: '-', roads: roads.geojson, keys: 1000, size: 5m}
spouts:
  points: {type: generator, dataset: traffic, keys: '${keys}', event_time: {field: time, max_delay: 10s}}",
        vary: &["--vary=keys=1000,30000,300000,1000000", "--vary=size=2m,10m,60m"],
    },
    Workload {
        name: "word-count",
        shipped: include_str!("../../topologies/word-count.yaml"),
        start: "params: {output: '-', keys: 1000}
spouts:
  sentences: {type: generator, dataset: sentences, keys: '${keys}'}",
        vary: &["--vary=keys=1000,100000,1000000,5000000"],
    },
    Workload {
        name: "tpch-q3",
        shipped: include_str!("../../topologies/tpch-q3.yaml"),
        start: "params: {output: '-', before: 1995-03-15}
spouts:
  customer: {type: generator, dataset: customer, scale: 10, rate: 1/s}
  orders: {type: generator, dataset: orders, scale: 10, rate: 10/s}
  lineitem: {type: generator, dataset: lineitem, scale: 10, rate: 40/s}",
        vary: &["--vary=before=1992-06-01,1995-03-15,1998-06-01"],
    },
];

impl Workload {
    /// A folder with `manifest.yaml` and all that it reads.
    pub fn set_up(&self) -> Scratch {
        let scratch = Scratch::new();
        let rest =
            self.shipped[self.shipped.find("\nbolts:").unwrap()..].replace("size: 5m", "size: ${size}");
        let rest = rest.replace("'1995-03-15'", "'${before}'");
        scratch.write("manifest.yaml", format!("version: 1\nname: profiled\n{}{rest}", self.start));
        scratch.run(&["generate", "roads", "--out=roads.geojson"]).succeeds();
        scratch
    }
}
