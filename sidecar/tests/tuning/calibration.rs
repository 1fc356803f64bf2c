//! The shipped simulator, calibrated from the tests' own, which works block by block.

use orientstream_sidecar::simulator::{Calibration, Trace};
use orientstream_spec::{Configuration, Sample, Tunable};

use crate::replay::Replay;
use crate::topologies::counting;

#[test]
fn it_gives_the_cpu_and_capacity_of_configurations_that_it_has_not_seen() {
    let mut measured = counting(&[(8, 5e3), (8, 20e3), (8, 60e3)]);
    let samples = Vec::from_iter(std::iter::from_fn(|| measured.sample()));
    let calibration = Calibration::fit(&measured.topology, &samples).unwrap();
    let replay = Replay { calibration, ..Replay::of(measured) };
    for (threads, executors, rate) in [(4, 4, 200e3), (3, 6, 400e3), (6, 2, 400e3)] {
        let mut real = counting(&[(20, rate)]);
        real.configuration = Configuration { threads, ..real.configuration };
        real.configuration.parallelism.insert("counts".into(), executors);
        let trace = Trace(vec![(20.0, rate)]);
        let mut simulated = replay.simulator(&trace, real.configuration.clone());
        let [real, simulated] = [&mut real as &mut dyn Tunable, &mut simulated].map(|it| {
            let samples = Vec::from_iter(std::iter::from_fn(|| it.sample()).skip(4));
            let figures: [fn(&Sample) -> f64; 2] = [|it| it.cores, |it| it.totals()[0].records_in as f64];
            figures.map(|figure| samples.iter().map(figure).sum::<f64>())
        });
        assert!(
            (0..2).all(|it| (simulated[it] / real[it] - 1.0).abs() < 0.1),
            "{simulated:?} against {real:?}"
        );
    }
}
