//! Redeploys that do not go as predicted, and estimates that deserve doubt.

use orientstream_sidecar::{Alarm, Event, Status};

use crate::storage::{new_file, open};
use crate::topologies::{BOLT, counting, lookup};

#[test]
fn t2_a_draining_backlog_is_not_taken_for_load_and_nothing_shrinks_meanwhile() {
    let mut simulation = lookup(&[(70, 100.0)]);
    simulation.meddle =
        Some(Box::new(|world, sample| world.source_is_down = (10.0..40.0).contains(&sample.at_seconds)));
    let run = simulation.tuned();
    let drained = (41..70).find(|second| run.samples[*second].backlog() < 100).unwrap();
    assert!(
        (40..drained)
            .all(|second| run.executors_at("owner", second + 1) >= run.executors_at("owner", second))
    );
    assert!(run.executors_at("owner", drained) > 10 && run.executors_at("owner", 69) <= 4);
    assert!(run.decisions().all(|decision| (decision.predicted.load.rate - 100.0).abs() < 1.0));
}

#[test]
fn t8_the_phase_of_a_window_s_bursts_does_not_change_the_decision() {
    let ends = [3, 20, 45].map(|phase| {
        let mut simulation = counting(&[(400, 60e3)]);
        simulation.topology.operators[BOLT].window =
            Some(orientstream_spec::WindowShape { size: 60.0, slide: 60.0 });
        simulation.meddle = Some(Box::new(move |world, sample| {
            let second = sample.at_seconds as u32 % 60;
            if second != phase {
                sample.operators[BOLT].executors.iter_mut().for_each(|executor| executor.records_out = 0);
            }
            world.truths[BOLT].per_block = if second + 1 == phase { 0.15 } else { 2e-4 };
        }));
        let run = simulation.tuned();
        assert!(run.redeploy_times().iter().all(|at| *at < 150.0), "phase {phase}");
        run.configuration
    });
    assert!(ends.iter().all(|end| *end == ends[0]), "{ends:?}");
}

#[test]
fn t9_an_estimate_from_a_light_load_is_marked_and_a_rise_is_still_met() {
    let mut simulation = counting(&[(20, 6e3), (20, 60e3), (20, 300e3)]);
    simulation.topology.slo.throughput = Some(300e3);
    let run = simulation.tuned();
    let early =
        run.decisions().find(|decision| decision.predicted.load.rate < 7e3 && decision.predicted.is_rough);
    assert!(early.unwrap().to_string().contains("capacity roughly"));
    assert!(run.worst_p99_ms(20..60) < 1000.0);
}

#[test]
fn t14_it_backs_off_to_a_service_s_knee_and_remembers_it() {
    // The service answers 300 a second, however many ask.
    let mut simulation = lookup(&[(40, 500.0), (120, 20.0), (30, 500.0)]);
    simulation.meddle = Some(Box::new(|world, sample| {
        let asking = if sample.backlog() > 100 || sample.rate() > 300.0 {
            world.configuration.parallelism["owner"]
        } else {
            1
        };
        world.truths[BOLT].per_record = (f64::from(asking) / 300.0).max(0.02);
    }));
    let run = simulation.tuned();
    assert!((25..40).chain(165..190).all(|second| (6..=9).contains(&run.executors_at("owner", second))));
    assert!(
        run.lines("warning").iter().any(|line| line.contains("the service behind `owner` answers no more"))
    );
}

#[test]
fn t15_a_redeploy_that_hurts_is_rolled_back_and_not_tried_again() {
    let (_folder, file) = new_file();
    let mut simulation = lookup(&[(15, 500.0), (200, 150.0)]);
    // Something that the model cannot know makes a few executors slow.
    simulation.meddle = Some(Box::new(|world, sample| {
        let is_few = sample.at_seconds > 10.0 && world.configuration.parallelism["owner"] < 8;
        sample.latency.p99_ms += if is_few { 1000.0 } else { 0.0 };
    }));
    let run = simulation.tuned_with(open(&file));
    assert_eq!(
        run.decisions().filter(|decision| decision.reason.starts_with("rolled back, as p99 rose")).count(),
        1
    );
    assert!(run.worst_p99_ms(35..215) < 1000.0);
    let stored = open(&file).decisions("enrich", i64::MAX, 99).unwrap();
    let hurt = stored.iter().find(|it| it.status == Status::RolledBack).unwrap();
    assert_eq!(hurt.measured.unwrap().verdict, Some(orientstream_sidecar::Verdict::Hurt));
}

fn alarms(events: &[Event]) -> Vec<(Alarm, bool)> {
    let change = |event: &Event| match event {
        Event::Alarm { alarm, .. } => Some((*alarm, true)),
        Event::Cleared { alarm, .. } => Some((*alarm, false)),
        _ => None,
    };
    events.iter().filter_map(change).collect()
}

#[test]
fn a_slow_service_raises_an_alarm_that_clears_by_itself() {
    let mut simulation = lookup(&[(100, 60.0)]);
    simulation.meddle = Some(Box::new(|world, sample| {
        world.truths[BOLT].per_record = if (20.0..50.0).contains(&sample.at_seconds) { 0.1 } else { 0.02 };
    }));
    assert_eq!(alarms(&simulation.tuned().events), [(Alarm::SlowService, true), (Alarm::SlowService, false)]);
}

#[test]
fn a_wasteful_pin_is_named_with_what_would_do() {
    let mut simulation = lookup(&[(310, 60.0), (30, 700.0)]);
    simulation.topology.operators[BOLT].bounds = orientstream_spec::Bounds::pinned(24);
    simulation.configuration = simulation.topology.starting_configuration();
    let run = simulation.tuned();
    assert!(
        run.lines("warning")[0].contains("`owner` is held at 24 executors, and the peak of 60/s needs 2")
    );
    assert_eq!(alarms(&run.events), [(Alarm::WastefulPin, true), (Alarm::WastefulPin, false)]);
}

#[test]
fn erratic_costs_are_reported_as_a_model_that_has_gone_wrong() {
    let mut simulation = counting(&[(260, 40e3)]);
    simulation.meddle = Some(Box::new(|world, sample| {
        let factors = if sample.at_seconds < 150.0 { [0.3, 2.0, 0.6, 1.7, 0.4] } else { [1.0; 5] };
        world.truths[BOLT].per_record = 1e-5 * factors[sample.at_seconds as usize % 5];
    }));
    assert_eq!(alarms(&simulation.tuned().events), [(Alarm::ModelWrong, true), (Alarm::ModelWrong, false)]);
}
