//! Trouble that must not lead to a redeploy.

use crate::topologies::{BOLT, counting, lookup};

#[test]
fn t6_nothing_rests_on_a_figure_that_is_not_a_number() {
    let mut simulation = lookup(&[(5, 30.0), (25, 400.0)]);
    simulation.meddle = Some(Box::new(|_, sample| match sample.at_seconds as u32 {
        6 => sample.sources[0].rate = f64::NAN,
        7 => sample.operators[BOLT].executors[0].busy_seconds = f64::INFINITY,
        8 => sample.period_seconds = 0.0,
        9 => sample.operators.clear(),
        10.. => (sample.cores, sample.latency.p99_ms, sample.network_rate) = (f64::NAN, f64::NAN, f64::NAN),
        _ => {}
    }));
    let run = simulation.tuned();
    assert_eq!(run.redeploy_times()[0], 10.0);
    assert!((9..=16).contains(&run.configuration.parallelism["owner"]));
    assert!(run.lines("warning")[0].contains("`events/read` is missing or not a number"));
    assert!(run.lines("").iter().all(|line| !line.contains("NaN")));
}

#[test]
fn t17_one_slow_sample_changes_nothing() {
    let mut simulation = counting(&[(40, 50e3)]);
    simulation.meddle = Some(Box::new(|_, sample| {
        if sample.at_seconds == 20.0 {
            sample.operators[BOLT].executors[0].busy_seconds *= 4.0;
            sample.latency.p99_ms *= 3.0;
        }
    }));
    assert_eq!(simulation.tuned().events, []);
}

#[test]
fn t7_lag_with_idle_executors_raises_a_warning_and_no_executors() {
    let mut simulation = lookup(&[(40, 30.0)]);
    simulation.meddle = Some(Box::new(|world, sample| world.source_is_down = sample.at_seconds >= 10.0));
    let run = simulation.tuned();
    assert_eq!(run.lines(""), run.lines("warning: input is waiting"));
    assert_eq!(run.events.len(), 1);
}

#[test]
fn a_failing_service_is_not_sent_more_requests() {
    let mut simulation = lookup(&[(40, 30.0)]);
    simulation.meddle = Some(Box::new(|world, sample| {
        if sample.at_seconds >= 10.0 {
            world.truths[BOLT].per_record = 1.0;
            sample.operators[BOLT].retries = 20;
        }
    }));
    let run = simulation.tuned();
    assert_eq!(run.lines(""), run.lines("warning: the service behind `owner`"));
    assert_eq!(run.events.len(), 1);
}

#[test]
fn t13_a_lag_of_one_on_each_partition_counts_as_caught_up() {
    let mut simulation = lookup(&[(10, 400.0), (15, 0.0)]);
    simulation.meddle = Some(Box::new(|_, sample| {
        sample.sources[0].partitions = 13;
        sample.sources[0].backlog += 13;
    }));
    assert_eq!(simulation.tuned().configuration.parallelism["owner"], 1);
}

#[test]
fn a_refused_redeploy_is_reported_once_and_tried_again() {
    let mut simulation = lookup(&[(30, 100.0)]);
    simulation.meddle = Some(Box::new(|world, sample| world.refuses_redeploys = sample.at_seconds < 15.0));
    let run = simulation.tuned();
    assert_eq!(run.lines("warning: could not redeploy").len(), 1);
    assert!(run.worst_p99_ms(25..30) < 1000.0);
}
