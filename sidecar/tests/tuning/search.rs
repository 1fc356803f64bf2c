//! The search against trying everything.

use orientstream_predictor::{Direction, Goal, Load, Predictor, Search, Wanted};
use orientstream_sidecar::simulator::Trace;
use orientstream_spec::{Configuration, CostBasis, Tunable};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::replay::Replay;
use crate::topologies::{BOLT, counting};

#[test]
fn it_finds_what_exhaustive_search_finds() {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    for case in 0..24 {
        let mut replay = Replay::of(counting(&[])).on_workers(1 + case % 3, [0, 7][case as usize % 2]);
        replay.topology.cost.basis = if case % 6 == 0 { CostBasis::Used } else { CostBasis::Reserved };
        let seconds = [1, BOLT].map(|operator| {
            replay.calibration.operators[operator].points[0].seconds = random.random_range(1e-6..2e-5);
            replay.calibration.operators[operator].points[0].seconds
        });
        let workers = replay.topology.limits.workers;
        let rate = random.random_range(0.15..0.5) * f64::from(8 * workers) / (seconds[0] + seconds[1]);
        let (trace, start) = (Trace(vec![(8.0, 30e3)]), replay.topology.starting_configuration());
        let (mut predictor, mut simulator) =
            (Predictor::new(replay.topology.clone()), replay.simulator(&trace, start.clone()));
        std::iter::from_fn(|| simulator.sample()).for_each(|sample| _ = predictor.learn(&sample));

        let (load, wanted) = (Load { rate, bulk: false }, Wanted::exactly(1.2 * rate));
        let goal = Goal { load, wanted, direction: Direction::Up, moving: Some(0.05), did_harm: &|_| false };
        let search = Search::new(&predictor, &start, goal);
        let every = (0..512 * workers).map(|number| {
            let mut each =
                Configuration { workers: 1 + number / 512, threads: 1 + number % 8, ..start.clone() };
            each.parallelism
                .extend([("events".into(), 1 + number / 8 % 8), ("counts".into(), 1 + number / 64 % 8)]);
            search.judge(each)
        });
        let least = |all: Vec<orientstream_predictor::Candidate>| {
            let passed = all.into_iter().filter(|it| it.rejection.is_none());
            passed.map(|it| it.prediction.cost.expected + it.redeploy_cost).reduce(f64::min).unwrap()
        };
        // Queues are sized by a rule of their own, so both sides are judged with the same.
        let alike = |it: orientstream_predictor::Candidate| {
            search.judge(Configuration { queue_bytes: start.queue_bytes, ..it.configuration })
        };
        let (found, best) =
            (least(search.candidates().into_iter().map(alike).collect()), least(every.collect()));
        assert!(found <= 1.001 * best, "case {case}: {found} against {best}");
    }
}
