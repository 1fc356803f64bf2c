//! The simulator beside real runs at other rates and in other configurations than it was calibrated on.

use orientstream_predictor::Trial;
use orientstream_sidecar::simulator::{Assumptions, Trace};
use orientstream_spec::Tunable;

use super::arena::{Arena, Course};
use super::calibrate;
use crate::Scale;
use crate::endless::WORKLOADS;
use crate::support::{Scratch, parse_rows};
use crate::table::Figure;

const TRIALS: u64 = 16;
const MOST_PERCENT: f64 = 15.0;

pub fn simulator_error(scale: Scale) -> Vec<Figure> {
    let mut figures = Vec::new();
    for workload in &WORKLOADS {
        let scratch = workload.set_up();
        let (arena, trials) = (calibrate(&scratch, &[]), profile(&scratch, scale.of(TRIALS), &[]));
        let (kept_up, flat_out): (Vec<_>, Vec<_>) = trials.iter().partition(|trial| trial.meets_throughput);
        let cpu = kept_up.iter().map(|real| replay(&arena, real).cores / real.cores);
        let capacity = flat_out.iter().map(|real| replay(&arena, real).throughput / real.throughput);
        for (what, ratios) in [("CPU", Vec::from_iter(cpu)), ("capacity", Vec::from_iter(capacity))] {
            let errors = ratios.iter().map(|ratio| 100.0 * (ratio - 1.0).abs());
            let figure = |which, value| {
                Figure::new(
                    format!("{}: {what}, {which} of {} runs", workload.name, ratios.len()),
                    value,
                    "%",
                )
            };
            figures.push(
                figure("mean error", errors.clone().sum::<f64>() / ratios.len() as f64).at_most(MOST_PERCENT),
            );
            figures.push(figure("worst", errors.fold(0.0, f64::max)));
        }
    }
    figures
}

/// Real runs of `manifest.yaml`, with no sidecar.
pub fn profile(scratch: &Scratch, trials: u64, flags: &[&str]) -> Vec<Trial> {
    let command = ["profile", "manifest.yaml", "--state-dir=profiled", &format!("--trials={trials}")];
    scratch.run(&[&command, flags].concat()).succeeds();
    let rows =
        parse_rows(&scratch.run(&["samples", "export", "--store=profiled", "--json"]).succeeds().stdout);
    rows.into_iter().map(|mut row| serde_json::from_value(row["trial"].take()).unwrap()).collect()
}

fn replay(arena: &Arena, real: &Trial) -> Trial {
    let (trace, start) = (Trace(vec![(60.0, real.scenario.rate)]), real.scenario.configuration.clone());
    let assumptions = Assumptions { load_noise: 0.0, ..Assumptions::default() };
    let mut simulator = arena.simulator(&Course { trace: &trace, assumptions, start });
    let samples = Vec::from_iter(std::iter::from_fn(|| simulator.sample()).skip(2));
    let simulated = Trial::of(&arena.topology, &samples).unwrap();
    let Trial { scenario, cores, throughput, .. } = real;
    eprintln!(
        "{:.0}/s with {}: {cores:.2} cores and {throughput:.0}/s, simulated {:.2} and {:.0}/s",
        scenario.rate,
        arena.topology.starting_configuration().changes_to(&scenario.configuration).join(", "),
        simulated.cores,
        simulated.throughput
    );
    simulated
}
