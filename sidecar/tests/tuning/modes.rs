//! What each tuning mode may do.

use orientstream_spec::TuningMode;

use crate::simulation::Simulation;
use crate::topologies::lookup;

fn run_in(mode: TuningMode) -> Simulation {
    let mut simulation = lookup(&[(5, 30.0), (10, 400.0), (30, 30.0)]);
    simulation.topology.mode = mode;
    simulation.tuned()
}

#[test]
fn scale_up_applies_increases_and_recommends_reductions() {
    let run = run_in(TuningMode::ScaleUp);
    assert!(run.configuration.parallelism["owner"] > 8);
    assert!(run.lines("recommended").last().unwrap().contains("→ 1:"));
}

#[test]
fn recommend_changes_nothing_and_does_not_repeat_itself() {
    let run = run_in(TuningMode::Recommend);
    assert_eq!(run.configuration.parallelism["owner"], 1);
    assert!((1..=4).contains(&run.lines("recommended owner 1 →").len()));
}

#[test]
fn off_says_and_changes_nothing() {
    let run = run_in(TuningMode::Off);
    assert_eq!((run.configuration.parallelism["owner"], run.events.len()), (1, 0));
}
