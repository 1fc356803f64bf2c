//! Beside optional queries, the sidecar sizes for the primary alone.

use orientstream_sidecar::Event;
use orientstream_spec::OptionalSample;

use crate::simulation::Simulation;
use crate::topologies::lookup;

/// With a query that reads `records` of 1,000 a second, at 2 ms of CPU each.
fn beside_query(records: Option<u64>) -> Simulation {
    let mut simulation = lookup(&[(10, 30.0), (50, 400.0)]);
    simulation.meddle = Some(Box::new(move |_, sample| {
        let Some(records) = records else { return };
        let (sink, cores, state_bytes) = ("extra".to_owned(), records as f64 * 0.002, 1 << 30);
        sample.cores += cores;
        sample.memory_bytes += state_bytes;
        let so_far = Default::default();
        sample.optional = vec![OptionalSample {
            sink,
            tasks: 1,
            slots: cores,
            cores,
            state_bytes,
            offered: 1000,
            records,
            so_far,
        }];
    }));
    simulation.tuned()
}

#[test]
fn they_change_no_decision_and_the_cost_of_full_coverage_is_said_once() {
    let [alone, short, covered] = [None, Some(250), Some(1000)].map(beside_query);
    assert!(!alone.lines("redeployed").is_empty());
    assert_eq!(short.lines("redeployed"), alone.lines("redeployed"));
    assert_eq!(
        short.lines("optional"),
        [
            "optional `extra` keeps up with 25% of its input; all of it would take 2.00 cores beside the primary's"
        ]
    );
    assert_eq!(covered.lines(""), alone.lines(""));
}

#[test]
fn a_query_that_mostly_waits_is_not_said_to_cost_nothing() {
    for (slots, ending) in [(0.4, "in 1 slot"), (2.1, "in 3 slots")] {
        let event =
            Event::Coverage { at_seconds: 5.0, sink: "extra".into(), coverage: 0.5, cores: 0.002, slots };
        let line = event.to_string();
        assert!(line.ends_with(&format!("take under 0.01 cores beside the primary's, {ending}")), "{line}");
    }
}
