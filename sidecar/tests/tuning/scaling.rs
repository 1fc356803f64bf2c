//! Following the load up and down.

use orientstream_sidecar::Event;
use orientstream_spec::{Configuration, CostBasis};

use crate::topologies::{BOLT, SINK, counting, lookup};

#[test]
fn the_lookup_recovers_settles_and_gives_back() {
    let run = lookup(&[(10, 30.0), (20, 400.0), (20, 30.0)]).tuned();
    assert_eq!(run.executors_at("owner", 9), 1);
    assert!(run.worst_p99_ms(16..50) < 1000.0);
    assert!((22..30).all(|second| (9..=16).contains(&run.executors_at("owner", second))));
    assert!((38..50).all(|second| run.executors_at("owner", second) <= 2));
    assert!(run.redeploy_times().len() <= 3);
    assert_eq!((run.configuration.threads, run.configuration.queue_bytes), (1, 2 << 20));
    assert_eq!(run.lines("warning"), [""; 0]);
}

#[test]
fn every_redeploy_is_measured_close_to_its_prediction() {
    let run = lookup(&[(10, 30.0), (20, 400.0), (20, 30.0)]).tuned();
    assert_eq!(run.lines("measured").len(), run.redeploy_times().len());
    for event in &run.events {
        if let Event::Measured { measured, predicted, .. } = event {
            assert!(
                (measured.latency_seconds / predicted.latency_seconds.expected - 1.0).abs() < 0.3,
                "{event}"
            );
            assert!((predicted.cores.low..predicted.cores.high).contains(&measured.cores), "{event}");
        }
    }
}

#[test]
fn repeated_tenfold_steps_are_all_followed() {
    for length in [12, 15] {
        let run = lookup(&[(length, 40.0), (length, 400.0)].repeat(5)).tuned();
        for rise in (1..10).step_by(2).map(|step| step * length) {
            assert!(run.executors_at("owner", rise - 1) <= 2, "before {rise}");
            assert!(run.worst_p99_ms(rise + 7..rise + length) < 1000.0, "after {rise}");
            assert!(run.executors_at("owner", rise + length - 1) <= 16, "after {rise}");
        }
    }
}

#[test]
fn a_staircase_is_followed_both_ways() {
    let rates = [50.0, 200.0, 600.0, 300.0, 100.0, 30.0];
    let run = lookup(&rates.map(|rate| (10, rate))).tuned();
    for (step, rate) in rates.into_iter().enumerate() {
        let last = 10 * step + 9;
        assert!(run.worst_p99_ms(last - 3..last + 1) < 1000.0, "at {rate}");
        assert!(f64::from(run.executors_at("owner", last)) <= (2.0 * rate * 0.02).ceil(), "at {rate}");
    }
}

#[test]
fn t1_a_steady_or_hovering_load_settles() {
    for (low, high) in [(33.0, 44.0), (35.0, 35.0), (400.0, 400.0), (380.0, 440.0)] {
        let run = lookup(&[(8, low), (8, high)].repeat(15)).tuned();
        assert!(run.redeploy_times().iter().all(|at| *at < 30.0), "between {low} and {high}");
        assert!(f64::from(run.configuration.parallelism["owner"]) > 0.02 * high / 0.85);
        assert!(run.worst_p99_ms(30..240) < 1000.0, "between {low} and {high}");
    }
}

#[test]
fn computing_gets_threads_and_gives_them_back() {
    let run = counting(&[(10, 20e3), (25, 250e3), (15, 20e3)]).tuned();
    assert!((3..=5).contains(&run.samples[34].configuration.threads));
    assert_eq!(run.executors_at("events", 34), 1);
    assert!(run.worst_p99_ms(18..50) < 1000.0);
    assert_eq!(run.configuration, run.topology.starting_configuration());
}

#[test]
fn bulk_input_gets_every_thread_and_executors_on_the_bottleneck() {
    let mut simulation = counting(&[(30, 0.0)]);
    simulation.bulk = true;
    let run = simulation.tuned();
    assert_eq!((run.executors_at("counts", 3), run.samples[3].configuration.threads), (8, 8));
    assert!(run.executors_at("events", 29) <= 2);
    assert!(run.samples[29].rate() > 6.0 * run.samples[0].rate());
    assert!(run.redeploy_times().len() <= 2);
}

#[test]
fn t16_a_lasting_rise_in_cost_is_followed() {
    let mut simulation = lookup(&[(50, 100.0)]);
    simulation.meddle = Some(Box::new(|world, sample| {
        world.truths[BOLT].per_record = if sample.at_seconds >= 20.0 { 0.06 } else { 0.02 };
    }));
    let run = simulation.tuned();
    assert!(run.executors_at("owner", 24) >= 7);
    assert!(run.worst_p99_ms(30..50) < 1000.0);
}

#[test]
fn a_sink_s_wait_for_each_write_is_not_taken_for_a_cost_per_record() {
    let mut simulation = lookup(&[(20, 10.0)]);
    simulation.topology.slo.throughput = Some(400.0);
    simulation.topology.operators[SINK].bounds.max = 8;
    simulation.truths[SINK].per_block = 0.1;
    let run = simulation.tuned();
    assert_eq!(run.configuration.parallelism["out"], 1);
    assert_eq!(run.lines("warning"), [""; 0]);
}

#[test]
fn a_sink_that_holds_its_input_back_gets_executors() {
    let mut simulation = counting(&[(60, 1000.0)]);
    simulation.topology.operators[SINK].bounds.max = 8;
    simulation.truths[SINK].per_record = 2e-3;
    let run = simulation.tuned();
    assert!((3..=4).contains(&run.configuration.parallelism["out"]));
    assert!(run.worst_p99_ms(30..60) < 1000.0);
}

#[test]
fn t5_with_no_input_it_never_grows_and_ends_at_the_minimum() {
    assert_eq!(lookup(&[(30, 0.0)]).tuned().events, []);
    let run = lookup(&[(15, 400.0), (30, 0.0)]).tuned();
    assert_eq!(run.configuration, run.topology.starting_configuration());
    assert!(
        (15..44).all(|second| run.executors_at("owner", second + 1) <= run.executors_at("owner", second))
    );
    assert!(run.lines("").iter().all(|line| !line.contains("NaN") && !line.contains("inf")));
}

#[test]
fn patience_learned_at_one_load_does_not_delay_a_large_fall() {
    let run = lookup(&[(8, 600.0), (10, 300.0), (10, 430.0), (10, 30.0)]).tuned();
    assert!(run.executors_at("owner", 27) > run.executors_at("owner", 17));
    assert_eq!(run.configuration.parallelism["owner"], 1);
}

#[test]
fn queues_that_are_paid_for_shrink_while_one_thread_has_time_to_spare() {
    let queue_bytes = |basis, rate| {
        let mut simulation = counting(&[(30, rate)]);
        simulation.topology.cost.basis = basis;
        simulation.tuned().configuration.queue_bytes
    };
    assert_eq!(queue_bytes(CostBasis::Reserved, 100.0), Configuration::MIN_QUEUE_BYTES);
    assert_eq!(queue_bytes(CostBasis::Reserved, 70e3), Configuration::DEFAULT_QUEUE_BYTES);
    assert_eq!(queue_bytes(CostBasis::Used, 100.0), Configuration::DEFAULT_QUEUE_BYTES);
}

#[test]
fn queues_that_had_to_grow_are_not_given_back() {
    let mut simulation = counting(&[(20, 100.0), (60, 10e3), (60, 100.0)]);
    simulation.topology.cost.basis = CostBasis::Reserved;
    simulation.record_bytes = 1000;
    simulation.truths[1].per_block = 6e-3;
    let run = simulation.tuned();
    let queue_bytes = |second: usize| run.samples[second].configuration.queue_bytes;
    assert!(queue_bytes(19) < queue_bytes(0) && queue_bytes(19) < queue_bytes(79));
    assert_eq!(queue_bytes(139), queue_bytes(79));
}

#[test]
fn queues_grow_when_small_blocks_cost_real_cpu() {
    let mut simulation = counting(&[(8, 100.0), (40, 40e3)]);
    simulation.record_bytes = 1000;
    simulation.truths[1].per_block = 6e-3;
    let run = simulation.tuned();
    assert!(run.configuration.queue_bytes > 2 << 20);
    assert!(run.samples[47].cores < 0.85 * run.samples[9].cores);
    assert!(run.redeploy_times().iter().all(|at| *at < 35.0));
}
