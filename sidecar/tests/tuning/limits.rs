//! Promises, and what happens when they cannot be kept.

use crate::topologies::{BOLT, counting, lookup};

#[test]
fn promised_throughput_is_held_ready_while_less_arrives() {
    let mut simulation = lookup(&[(20, 30.0), (10, 500.0), (20, 0.0)]);
    simulation.topology.slo.throughput = Some(500.0);
    let run = simulation.tuned();
    assert!((3..50).all(|second| (10..=16).contains(&run.executors_at("owner", second))));
    assert!(run.worst_p99_ms(0..50) < 1000.0);
}

#[test]
fn t12_out_of_reach_it_runs_the_best_possible_and_warns_once() {
    let run = lookup(&[(40, 3000.0)]).tuned();
    assert_eq!((run.configuration.parallelism["owner"], run.configuration.threads), (32, 1));
    let [warning] = &run.lines("warning")[..] else { panic!("expected one warning") };
    assert!(
        warning.contains("out of reach") && warning.contains("`owner` is limited to a parallelism of 32")
    );
    assert!(warning.ends_with("would suffice"));
    assert_eq!(run.redeploy_times().len(), 1);
}

#[test]
fn a_rise_that_helps_too_little_is_kept_although_queues_hid_the_overload() {
    let mut simulation = lookup(&[(20, 150.0)]);
    simulation.topology.operators[BOLT].bounds.max = 2;
    simulation.meddle = Some(Box::new(|_, sample| {
        if sample.at_seconds < 1.5 {
            (sample.sources[0].backlog, sample.latency.p99_ms) = (0, 500.0);
        }
    }));
    assert_eq!(simulation.tuned().redeploy_times().len(), 1);
}

#[test]
fn latency_that_executors_cannot_cure_gets_a_warning_instead() {
    let mut simulation = lookup(&[(120, 30.0)]);
    simulation.meddle = Some(Box::new(|_, sample| sample.latency.p99_ms += 1000.0));
    let run = simulation.tuned();
    assert!(run.configuration.parallelism["owner"] <= 2 && run.redeploy_times().len() <= 1);
    assert_eq!(run.lines("warning: p99").len(), 1);
}

#[test]
fn t3_skew_is_named_and_gets_no_executors_that_cannot_help() {
    let mut simulation = counting(&[(40, 200e3)]);
    simulation.truths[BOLT].hot_key = 0.6;
    let run = simulation.tuned();
    assert!(run.configuration.parallelism["counts"] <= 5 && run.configuration.threads <= 4);
    assert!(run.lines("warning").iter().any(|line| line.contains("skewed") && line.contains("`counts`")));
    assert!(run.redeploy_times().len() <= 2);
}

#[test]
fn a_max_rate_gets_no_executors_beyond_it() {
    let mut simulation = lookup(&[(20, 1000.0)]);
    simulation.topology.operators[BOLT].max_rate = Some(100.0);
    let run = simulation.tuned();
    assert!(run.configuration.parallelism["owner"] <= 3);
    assert!(run.lines("warning")[0].contains("max_rate"));
}

#[test]
fn full_queues_shrink_when_memory_is_short() {
    let mut simulation = lookup(&[(30, 30.0)]);
    simulation.topology.limits.memory_bytes = 36 << 20;
    simulation.meddle = Some(Box::new(|_, sample| {
        for operator in &mut sample.operators {
            operator.queued_bytes = sample.configuration.queue_bytes;
            sample.memory_bytes += operator.queued_bytes;
        }
    }));
    let run = simulation.tuned();
    assert!(run.samples[0].memory_bytes > 36 << 20 && run.samples[29].memory_bytes < 33 << 20);
    assert!(run.redeploy_times().len() <= 2);
}
