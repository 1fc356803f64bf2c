//! Workers, partitions and long stretches of time.

use orientstream_spec::CostBasis;

use crate::replay::Replay;
use crate::topologies::{BOLT, counting, lookup};

#[test]
fn a_steady_load_causes_no_redeploy_in_an_hour() {
    let worlds = [
        (lookup(&[]), 400.0, 1),
        (lookup(&[]), 33.0, 1),
        (counting(&[]), 300e3, 1),
        (counting(&[]), 3e6, 32),
    ];
    for (seed, (world, rate, workers)) in (0..).zip(worlds) {
        let mut replay = Replay::of(world);
        replay.assumptions.seed = seed;
        let replay = if workers > 1 { replay.on_workers(workers, 0) } else { replay };
        let run = replay.tuned(&[(900.0 + 3600.0, rate)]);
        assert_eq!((run.redeploys_after(900.0), run.seconds_outside_slo(900)), (0, 0), "at {rate}");
    }
}

#[test]
fn workers_are_added_for_a_rise_and_given_back_after_it() {
    let run =
        Replay::of(counting(&[])).on_workers(32, 0).tuned(&[(60.0, 200e3), (900.0, 3e6), (900.0, 200e3)]);
    // A record takes 11 µs, so the rise needs 33 cores.
    assert!((34..=50).contains(&run.samples[950].configuration.all_threads()));
    assert_eq!(run.last().workers, 1);
    // Giving workers back pauses the topology for longer than its SLO.
    assert!(run.seconds_outside_slo(300) <= 8, "{}", run.seconds_outside_slo(300));
}

#[test]
fn a_ramp_is_met_ahead_of_time_although_workers_are_slow_to_start() {
    let ramp = (0..1200).map(|second| (1.0, 200e3 + 2500.0 * f64::from(second)));
    let run = Replay::of(counting(&[])).on_workers(32, 0).tuned(&Vec::from_iter(ramp));
    assert!(run.last().workers >= 5 && run.seconds_outside_slo(10) < 40, "{}", run.seconds_outside_slo(10));
}

#[test]
fn workers_are_added_when_what_runs_outside_the_executors_fills_their_cores() {
    let mut replay = Replay::of(counting(&[])).on_workers(32, 0);
    // As Kafka's client does.
    replay.calibration.overhead.points[0].seconds = 6e-6;
    let ramp = (0..180).map(|minute| (60.0, 300e3 * 1.01f64.powi(minute)));
    let run = replay.tuned(&Vec::from_iter(ramp));
    assert!(run.seconds_outside_slo(300) < 108, "{}", run.seconds_outside_slo(300));
}

#[test]
fn t4_a_hot_partition_is_named_and_gets_no_workers_that_cannot_help() {
    let mut replay = Replay::of(counting(&[])).on_workers(32, 12);
    (replay.calibration.operators[1].points[0].seconds, replay.assumptions.hot_partition) = (2e-5, 0.6);
    replay.calibration.operators[BOLT].points[0].seconds = 1e-6;
    let run = replay.tuned(&[(400.0, 1e6)]);
    assert!(run.says("partition 0 of `events/read` gets 60% of its records"));
    assert!(run.samples.iter().all(|sample| sample.configuration.workers <= 12));
    assert_eq!(run.redeploys_after(200.0), 0);
}

#[test]
fn t10_fewer_workers_are_not_chosen_when_the_state_would_not_fit() {
    let mut replay = Replay::of(counting(&[])).on_workers(32, 0);
    replay.calibration.operators[BOLT].state_bytes = 20e9;
    let run = replay.tuned(&[(400.0, 4e6), (1200.0, 10e3)]);
    let limit = run.topology.limits.memory_bytes;
    assert!(
        run.samples[100..].iter().all(|it| it.memory_bytes / u64::from(it.configuration.workers) < limit)
    );
    assert!(run.last().workers < run.samples[390].configuration.workers);
}

#[test]
fn t11_with_7_or_13_partitions_the_busiest_worker_sets_the_capacity() {
    // A worker can take three partitions and not four, where an even split would need one worker less.
    for (partitions, rate, workers) in [(7, 750e3, 3), (13, 1400e3, 5)] {
        let mut replay = Replay::of(counting(&[])).on_workers(32, partitions);
        replay.calibration.operators[1].points[0].seconds = 1.6e-5;
        replay.calibration.operators[BOLT].points[0].seconds = 1e-7;
        let run = replay.tuned(&[(900.0, rate)]);
        assert!((workers..=partitions).contains(&run.last().workers), "{partitions}: {:?}", run.last());
        assert_eq!(run.seconds_outside_slo(300), 0, "{partitions}");
    }
}

#[test]
fn threads_that_are_paid_for_are_kept_closer_to_the_need() {
    let threads = [CostBasis::Used, CostBasis::Reserved].map(|basis| {
        let mut replay = Replay::of(counting(&[]));
        (replay.topology.machine.cores, replay.topology.limits.threads, replay.topology.cost.basis) =
            (64, 64, basis);
        replay.topology.operators[1..=BOLT].iter_mut().for_each(|operator| operator.bounds.max = 64);
        let run = replay.tuned(&[(900.0, 2e6)]);
        assert_eq!(run.seconds_outside_slo(300), 0);
        run.last().threads
    });
    assert!(threads[1] < threads[0] && threads[1] <= 28, "{threads:?}");
}

#[test]
fn paid_threads_drain_a_spike_quickly_and_are_given_back_at_once() {
    let mut replay = Replay::of(counting(&[]));
    (replay.topology.machine.cores, replay.topology.limits.threads) = (64, 64);
    replay.topology.cost.basis = CostBasis::Reserved;
    replay.topology.operators[1..=BOLT].iter_mut().for_each(|operator| operator.bounds.max = 64);
    let run = replay.tuned(&[(300.0, 2e5), (30.0, 1.2e6), (60.0, 2e5)]);
    let threads = |second: usize| run.samples[second].configuration.threads;
    assert!(run.seconds_outside_slo(100) <= 2, "{}", run.seconds_outside_slo(100));
    assert!(threads(329) >= 4 * threads(299) && threads(333) <= threads(299) + 1);
}
