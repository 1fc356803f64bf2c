//! The tuner beside its rivals: on days of simulated load, and on real runs from Kafka.

mod arena;
mod autoscalers;
mod contest;
mod fidelity;
mod kafka;
mod overhead;
mod paper;
mod planned;
mod shapes;
mod simulated;

pub use fidelity::simulator_error;
pub use kafka::from_kafka;
pub use overhead::sidecar_cost;
pub use simulated::simulated;

use self::arena::Arena;
use crate::support::Scratch;

/// Has `simulate` measure what the operators of `manifest.yaml` cost.
fn calibrate(scratch: &Scratch, flags: &[&str]) -> Arena {
    scratch.write("second.csv", "1\n");
    let command = ["simulate", "manifest.yaml", "--trace=second.csv", "--step=1s", "--json"];
    serde_json::from_str(&scratch.run(&[&command, flags].concat()).succeeds().stdout).unwrap()
}
