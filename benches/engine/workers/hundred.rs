//! Word count on 100 simulated workers of four cores. Its costs come from real workers here: those of a record from one
//! with two partitions, and those that partitions have whatever the load from one with many.

use std::time::Duration;

use orientstream_datasets::Dataset;
use orientstream_sidecar::simulator::{Assumptions, Calibration, Simulator, Trace};
use orientstream_spec::ibloc::Budget;
use orientstream_spec::{Configuration, Description, Tunable};
use serde::Deserialize;

use super::stage::{Stage, cpu_seconds, stop};
use crate::Scale;
use crate::table::Figure;

const CORES: u32 = 4;
const LATENCY: &str = "latency=2s";
const RATES: [f64; 4] = [20_000.0, 100_000.0, 300_000.0, 600_000.0];
const SECONDS: u64 = 12;
const MEASURED_PARTITIONS: [i32; 2] = [8, 40];

#[derive(Clone, Deserialize)]
struct Model {
    topology: Description,
    calibration: Calibration,
}

/// CPU seconds at each commit: for a partition, and for each pair that exchanges a message.
#[derive(Clone, Copy)]
struct Standing([f64; 2]);

pub fn hundred(scale: Scale) -> Vec<Figure> {
    let model = calibrate(scale);
    let commit = Budget::of(&model.topology).commit;
    let standing = Standing::measure(commit, scale);
    let mut figures = vec![
        Figure::new("measured: a partition's commit", 1e3 * standing.0[0], "ms of CPU"),
        Figure::new("measured: a message between two partitions", 1e6 * standing.0[1], "µs of CPU"),
    ];
    let one = model.capacity((1, 2), standing, 0.0);
    figures.push(Figure::new("simulated: one worker", one, "records/s"));
    for (workers, partitions) in [(10, 20), (100, 100), (100, 200), (100, 150), (100, 400)] {
        let times = model.capacity((workers, partitions), standing, 0.0) / one;
        figures.push(Figure::new(
            format!("simulated: {workers} workers, {partitions} partitions"),
            times,
            "times",
        ));
    }
    let skewed = model.capacity((100, 200), standing, 0.05) / one;
    let (partitions, cores) = (200.0, f64::from(100 * CORES));
    figures.extend([
        Figure::new("simulated: 100 workers, 200 partitions, 5% of the input in one", skewed, "times"),
        Figure::new(
            "simulated, 200 partitions: CPU before any record",
            100.0 * standing.cores(200, commit) / cores,
            "%",
        ),
        Figure::new("computed, 200 partitions: transactions", partitions / commit, "a second"),
        Figure::new(
            "computed, 200 partitions: messages, and as many transaction markers",
            partitions * partitions / commit,
            "a second",
        ),
    ]);
    figures.extend(model.tuned(standing, 0.6 * model.capacity((100, 200), standing, 0.0)));
    figures
}

fn calibrate(scale: Scale) -> Model {
    let (stage, mut sentences) = (Stage::words(2, &[LATENCY]), Dataset::Sentences.generator(1, None));
    let mut processes = stage.workers(1);
    processes.push(stage.spawn("cluster run --by-hand"));
    RATES.into_iter().for_each(|rate| _ = stage.feed(&mut *sentences, rate, scale.of(SECONDS) as f64));
    stop(processes);
    stage.scratch.write("second.csv", "1\n");
    let mut simulate =
        stage.scratch.command(&["simulate", "--trace=second.csv", "--step=1s", "--store=state", "--json"]);
    simulate.args(&stage.manifest).args([
        format!("--cores={CORES}"),
        "--memory=8GiB".into(),
        "--workers=100".into(),
    ]);
    let model: Model =
        serde_json::from_str(&crate::support::Running::start(simulate).wait().succeeds().stdout).unwrap();
    assert!(model.topology.partitions.is_some(), "it was not calibrated on the workers' samples");
    model
}

impl Standing {
    /// Under a load just large enough that every pair has something to send at each commit.
    fn measure(commit: f64, scale: Scale) -> Self {
        let per_partition = MEASURED_PARTITIONS.map(|partitions| {
            let (stage, mut sentences) =
                (Stage::words(partitions, &[LATENCY]), Dataset::Sentences.generator(1, None));
            let (workers, rate) =
                (stage.workers(1), 50.0 * f64::from(MEASURED_PARTITIONS[1] * partitions) / 8.0);
            std::thread::sleep(Duration::from_secs(5));
            let (before, seconds) = (cpu_seconds(&workers), 2.0 * scale.of(SECONDS) as f64);
            stage.feed(&mut *sentences, rate, seconds);
            let cores = (cpu_seconds(&workers) - before) / seconds;
            stop(workers);
            cores * commit / f64::from(partitions)
        });
        let [few, many] = MEASURED_PARTITIONS.map(f64::from);
        let message = ((per_partition[1] - per_partition[0]) / (many - few)).max(0.0);
        Self([per_partition[0] - few * message, message])
    }

    fn cores(self, partitions: u32, commit: f64) -> f64 {
        f64::from(partitions) * (self.0[0] + f64::from(partitions) * self.0[1]) / commit
    }
}

impl Model {
    fn scene(&self, partitions: u32, standing: Standing, hot_partition: f64) -> (Description, Assumptions) {
        let standing_cores = standing.cores(partitions, Budget::of(&self.topology).commit);
        let topology = Description { partitions: Some(partitions), ..self.topology.clone() };
        (topology, Assumptions { partitions, hot_partition, standing_cores, ..Assumptions::default() })
    }

    /// The highest steady rate that keeps the SLO.
    fn capacity(&self, (workers, partitions): (u32, u32), standing: Standing, hot_partition: f64) -> f64 {
        let (topology, assumptions) = self.scene(partitions, standing, hot_partition);
        let parallelism = topology.operators.iter().map(|it| (it.id.clone(), it.bounds.max)).collect();
        let widest =
            Configuration { workers, threads: CORES, parallelism, ..topology.starting_configuration() };
        let keeps_up = |rate: f64| {
            let trace = Trace(vec![(120.0, rate)]);
            let mut simulator =
                Simulator::new(&topology, &self.calibration, &trace, assumptions, widest.clone());
            std::iter::from_fn(|| simulator.sample())
                .all(|it| it.latency.p99_ms <= 1e3 * topology.slo.latency_seconds)
        };
        let halve = |(low, high): (f64, f64), _| match (low * high).sqrt() {
            middle if keeps_up(middle) => (middle, high),
            middle => (low, middle),
        };
        (0..14).fold((1e4, 1e10), halve).0
    }

    /// The real sidecar, on a load that rises fortyfold to `peak` in three hours and falls again.
    fn tuned(&self, standing: Standing, peak: f64) -> [Figure; 3] {
        let (topology, assumptions) = self.scene(200, standing, 0.0);
        let rate = |minute: i32| peak * 40f64.powf(-f64::from((minute - 180).abs()) / 180.0);
        let trace = Trace((0..=360).map(|minute| (60.0, rate(minute))).collect());
        let (mut outside, mut workers) = (0.0, Vec::new());
        let start = Configuration { workers: 20, ..topology.starting_configuration() };
        let mut simulator =
            Simulator::new(&topology, &self.calibration, &trace, assumptions, start).watched(|sample| {
                outside += f64::from(u8::from(sample.latency.p99_ms > 1e3 * topology.slo.latency_seconds));
                workers.push(f64::from(sample.configuration.workers));
            });
        orientstream_sidecar::run(&mut simulator, None, &mut |_| {});
        drop(simulator);
        let seconds = workers.len() as f64;
        [
            Figure::new(
                "simulated, tuned through a fortyfold swing: at most",
                workers.iter().copied().fold(0.0, f64::max),
                "workers",
            ),
            Figure::new("simulated, tuned: on average", workers.iter().sum::<f64>() / seconds, "workers"),
            Figure::new("simulated, tuned: outside the SLO", 100.0 * outside / seconds, "%"),
        ]
    }
}
