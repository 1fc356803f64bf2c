//! `simulate`: replays a recorded load against the real sidecar, on machines that need not exist.

mod costs;
mod trace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use orientstream_components::{Options, is_same_file, load_bytes, read_manifest};
use orientstream_runtime::{Outcome, machine};
use orientstream_sidecar::Event;
use orientstream_sidecar::simulator::{Assumptions, Calibration, Simulator, Trace};
use orientstream_spec::manifest::{BlockInterval, Secrets, Size};
use orientstream_spec::units::{show_bytes, show_rate};
use orientstream_spec::{Configuration, CostBasis, Description, Machine, Role, Sample, Tunable, TuningMode};
use serde_json::json;

use self::costs::Source;
use self::trace::TraceArguments;
use crate::cli::{ManifestArguments, setting};
use crate::exit::Exit;
use crate::log::{show_event, to_stderr, to_stdout};
use crate::offline::StoreArguments;
use crate::profile::{Order, trial_length};
use crate::report::{Recorder, Report};

const MOST_LATENCY_MS: f64 = 1e6;

/// Of the alarms, the summary shows the first of each kind.
type Alarms = Vec<Event>;

#[derive(Args)]
pub struct SimulateArguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    #[command(flatten)]
    trace: TraceArguments,
    /// Each worker's cores, in place of this machine's
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    cores: Option<u32>,
    /// Each worker's memory, such as 32GiB
    #[arg(long, value_name = "SIZE", value_parser = setting::<Size>)]
    memory: Option<Size>,
    /// The most workers, in place of `tuning.limits.workers`
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1024))]
    workers: Option<u32>,
    /// Each spout's partitions, which limit how evenly workers share it
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    partitions: Option<u32>,
    /// What the sidecar minimises: used or reserved. By default the manifest's, or reserved with several workers.
    #[arg(long, value_name = "BASIS", value_parser = setting::<CostBasis>)]
    cost: Option<CostBasis>,
    #[command(flatten)]
    store: StoreArguments,
    /// How long each of the real runs lasts that measure its costs, where there is no `--store`
    #[arg(long, value_name = "D", default_value = "5s", value_parser = trial_length, conflicts_with = "store")]
    trial_length: Duration,
    /// Seeds the noise
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print all that the sidecar says
    #[arg(long)]
    events: bool,
    /// Write the totals, redeploys and timeline as JSON, as `run` does
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

struct Scene {
    topology: Description,
    calibration: Calibration,
    trace: Trace,
    assumptions: Assumptions,
}

pub fn simulate(arguments: &SimulateArguments, json: bool) -> Result<(), Exit> {
    let scene = Scene::set(arguments, json)?;
    let (mut alarms, mut busiest) = (Alarms::new(), (0.0, scene.topology.starting_configuration()));
    let mut on_event = |event: &Event| {
        if arguments.events {
            to_stderr(&show_event(event, json));
        }
        let kind = |event: &Event| if let Event::Alarm { alarm, .. } = event { Some(*alarm) } else { None };
        if kind(event).is_some() && alarms.iter().all(|earlier| kind(earlier) != kind(event)) {
            alarms.push(event.clone());
        }
    };
    let mut largest = busiest.1.clone();
    let mut watch = |sample: &Sample| {
        if sample.configuration.all_threads() >= largest.all_threads() && sample.configuration != largest {
            largest = sample.configuration.clone();
        }
        if sample.rate() >= 0.98 * busiest.0
            && sample.latency.p99_ms <= 1e3 * scene.topology.slo.latency_seconds
        {
            busiest = (sample.rate().max(busiest.0), sample.configuration.clone());
        }
    };
    let start = scene.topology.starting_configuration();
    let tuned =
        scene.play(start, &mut watch, |simulator| orientstream_sidecar::run(simulator, None, &mut on_event));
    let for_peak = if busiest.0 >= 0.9 * scene.trace.peak() { busiest.1 } else { largest };
    let held = scene.play(for_peak, &mut |_| {}, |simulator| while simulator.sample().is_some() {});
    if let Some(path) = &arguments.report {
        std::fs::write(path, format!("{:#}\n", json!(tuned)))
            .map_err(|error| Exit::Failed(format!("cannot write to {}: {error}", path.display())))?;
    }
    let totals = |it: &Report| json!({"seconds_outside_slo": it.seconds_outside_slo, "redeploys": it.redeploys.len(), "mean": it.mean, "cost": it.cost});
    to_stdout(&match json {
        true => json!({
            "simulated": true, "seconds": tuned.wall_seconds, "peak_rate": scene.trace.peak(),
            "tuned": totals(&tuned), "held_for_peak": totals(&held), "alarms": alarms,
            "topology": scene.topology, "calibration": scene.calibration,
        })
        .to_string(),
        false => scene.summary(&tuned, &held, &alarms),
    });
    Ok(())
}

impl Scene {
    fn set(arguments: &SimulateArguments, json: bool) -> Result<Self, Exit> {
        let (ManifestArguments { manifest: path, set }, trace) =
            (&arguments.manifest, arguments.trace.read()?);
        let manifest = read_manifest(path).map_err(Exit::Manifest)?;
        // As it was written, so that problems have their lines.
        let other_outputs = Vec::from_iter(arguments.report.clone());
        let options = Options { set: set.clone(), check_only: true, other_outputs, ..Options::default() };
        load_bytes(&manifest, path, &options).map_err(Exit::Manifest)?;
        let mut inputs = [
            Some(arguments.trace.trace.clone()),
            arguments.store.location().ok().and_then(|it| Some(it.file()?.to_owned())),
        ]
        .into_iter()
        .flatten();
        if let Some(input) =
            inputs.find(|input| arguments.report.as_ref().is_some_and(|it| is_same_file(it, input)))
        {
            return Err(Exit::Usage(format!(
                "`--report` would replace {}; give it a path of its own",
                input.display()
            )));
        }
        let mut order = Order::new(manifest, path.clone(), set.clone(), arguments.trial_length);
        let source =
            if arguments.store.store.is_some() { Source::Store(&arguments.store) } else { Source::Trials };
        let each = Machine {
            cores: arguments.cores.unwrap_or(machine().cores),
            memory_bytes: arguments.memory.map_or(machine().memory_bytes, |size| size.0.max(1)),
        };
        let plan = source.plan(&order, Some(each))?;
        let workers = arguments.workers.unwrap_or(plan.limits.workers);
        let (shared, calibration) = source.on_workers(&order, each, workers, arguments.partitions)?.unzip();
        let mut topology = shared.unwrap_or_else(|| plan.describe());
        if topology.period_seconds.is_some() {
            return Err(Exit::Usage("jobs cannot be simulated; leave `blocks.period` out".into()));
        }
        topology.mode = TuningMode::Auto;
        topology.limits.workers = workers.min(topology.partitions.unwrap_or(workers));
        let usual = if topology.limits.workers > 1 { CostBasis::Reserved } else { topology.cost.basis };
        topology.cost.basis = arguments.cost.unwrap_or(usual);
        let tell = |message: String| {
            to_stderr(&if json {
                json!({"event": "trial", "message": message}).to_string()
            } else {
                message
            });
        };
        let assumptions = Assumptions {
            partitions: arguments.partitions.unwrap_or(0),
            block_interval: if let BlockInterval::Fixed(interval) = plan.blocks.interval {
                Some(interval)
            } else {
                None
            },
            seed: arguments.seed,
            ..Assumptions::default()
        };
        let calibration = calibration.map_or_else(|| source.calibrate(&mut order, &tell), Ok)?;
        Ok(Self { calibration, topology, trace, assumptions })
    }

    fn play(
        &self,
        start: Configuration,
        watch: &mut dyn FnMut(&Sample),
        drive: impl FnOnce(&mut Simulator),
    ) -> Report {
        let (mut recorder, mut outcome) = (Recorder::new(self.topology.clone()), Outcome::default());
        let sinks = Vec::from_iter(
            (0..).zip(&self.topology.operators).filter(|(_, it)| it.role == Role::Sink).map(|it| it.0),
        );
        // For each second's p50 and p99: how many seconds had it, in whole milliseconds.
        let mut latencies = [BTreeMap::<u64, u64>::new(), BTreeMap::new()];
        let mut simulator =
            Simulator::new(&self.topology, &self.calibration, &self.trace, self.assumptions, start).watched(
                |sample| {
                    recorder.add(sample);
                    watch(sample);
                    outcome.wall_seconds = sample.at_seconds;
                    outcome.cpu_seconds += sample.cores;
                    outcome.records_in += sample.rate() as u64;
                    outcome.records_out +=
                        sinks.iter().map(|at: &usize| sample.operators[*at].total().records_in).sum::<u64>();
                    for (seconds, ms) in
                        latencies.iter_mut().zip([sample.latency.p50_ms, sample.latency.p99_ms])
                    {
                        *seconds.entry(ms.min(MOST_LATENCY_MS) as u64).or_default() += 1;
                    }
                    outcome.peak_memory_bytes = outcome.peak_memory_bytes.max(sample.memory_bytes);
                    outcome.latency.max_ms = outcome.latency.max_ms.max(sample.latency.max_ms);
                },
            );
        drive(&mut simulator);
        let redeploys = simulator.into_redeploys();
        (outcome.latency.p50_ms, outcome.latency.p99_ms) =
            (quantile(&latencies[0], 0.5), quantile(&latencies[1], 0.99));
        recorder.add_outcome(Outcome { redeploys, ..outcome });
        Report { simulated: true, ..recorder.finish(None, &Secrets::default()) }
    }

    fn summary(&self, tuned: &Report, held: &Report, alarms: &Alarms) -> String {
        let (Description { name, limits, .. }, seconds) = (&self.topology, tuned.wall_seconds);
        let (length, unit) = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")]
            .into_iter()
            .find(|(length, _)| seconds >= 2.0 * length)
            .unwrap_or((1.0, "seconds"));
        let workers =
            if limits.workers > 1 { format!("{} workers of ", limits.workers) } else { String::new() };
        let mut text = format!(
            "Simulated: `{name}` for {:.1} {unit}, with a peak of {}, on up to {workers}{} threads\n{:18}{:>12}{:>16}",
            seconds / length,
            show_rate(self.trace.peak()),
            limits.threads,
            "",
            "Tuned",
            "Held for peak",
        );
        let mut row = |what: &str, figure: &dyn Fn(&Report) -> String| {
            text += &format!("\n{what:18}{:>12}{:>16}", figure(tuned), figure(held));
        };
        row("Outside the SLO", &|it| format!("{:.2}%", 100.0 * it.seconds_outside_slo / seconds));
        row("Redeploys", &|it| it.redeploys.len().to_string());
        row("Cores used", &|it| format!("{:.2}", it.mean.cores));
        row("Threads reserved", &|it| format!("{:.2}", it.mean.threads));
        row("Memory used", &|it| show_bytes(it.mean.memory_bytes as u64));
        row("Memory reserved", &|it| show_bytes(it.mean.reserved_bytes as u64));
        row("Reserved cost", &|it| format!("{:.0}%", 100.0 * it.cost.reserved / held.cost.reserved));
        alarms.iter().fold(text, |text, alarm| format!("{text}\n{}", show_event(alarm, false)))
    }
}

fn quantile(counts: &BTreeMap<u64, u64>, share: f64) -> f64 {
    let mut left = share * counts.values().sum::<u64>() as f64;
    let reached = counts.iter().find(|(_, count)| {
        left -= **count as f64;
        left <= 0.0
    });
    reached.map_or(0.0, |(value, _)| *value as f64)
}
