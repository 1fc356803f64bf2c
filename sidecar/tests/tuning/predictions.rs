//! What one sample says of loads and configurations that have never run.

use orientstream_predictor::{Load, Prediction, Predictor};
use orientstream_spec::{CostBasis, Tunable};

use crate::simulation::Simulation;
use crate::topologies::counting;

fn predict_from_one_sample(mut simulation: Simulation, rate: f64, width: u32) -> Prediction {
    let mut predictor = Predictor::new(simulation.describe());
    assert_eq!(predictor.learn(&simulation.sample().unwrap()), None);
    let mut candidate = simulation.configuration;
    candidate.threads = width;
    candidate.parallelism.insert("counts".into(), width);
    predictor.predict(&candidate, Load { rate, bulk: false })
}

#[test]
fn one_sample_gives_the_cpu_and_capacity_of_a_tenfold_load() {
    let predicted = predict_from_one_sample(counting(&[(1, 20e3)]), 200e3, 4);
    // The truth is 11.2 µs a record, of which 11 are in the pool.
    assert!((predicted.cores.low..predicted.cores.high).contains(&2.2), "{predicted:?}");
    assert!((predicted.throughput.low..predicted.throughput.high).contains(&(4.0 / 11e-6)), "{predicted:?}");
    assert!(predicted.latency_seconds.high < 1.0);
    assert!(predict_from_one_sample(counting(&[(1, 20e3)]), 200e3, 1).latency_seconds.low > 1.0);
}

#[test]
fn work_behind_a_holding_operator_grows_less_than_the_load() {
    let [plain, holding] = [false, true].map(|holds| {
        let mut simulation = counting(&[(1, 20e3)]);
        simulation.topology.operators[1].holds = holds;
        predict_from_one_sample(simulation, 200e3, 4)
    });
    assert!(holding.cores.expected < 0.7 * plain.cores.expected);
    assert!((0.6..0.7).contains(&holding.latency_seconds.expected));
}

#[test]
fn idle_threads_cost_something_only_when_reserved() {
    let cost_of_three_more = |basis| {
        let [narrow, wide] = [1, 4].map(|width| {
            let mut simulation = counting(&[(1, 20e3)]);
            simulation.topology.cost.basis = basis;
            predict_from_one_sample(simulation, 20e3, width).cost.expected
        });
        wide - narrow
    };
    assert!(cost_of_three_more(CostBasis::Used) < 1e-3);
    assert!((cost_of_three_more(CostBasis::Reserved) - 0.5 * 3.0 / 8.0).abs() < 1e-3);
}
