//! Draws an experiment as panels over one time axis.

use orientstream_spec::{Job, Sample};

use super::trial::{Load, PERIOD, Platform, Trial};
use crate::chart::{self, COLOURS, Panel, Steps};

/// Latencies are cut off at this many times the target.
const MOST_LATENCY: f64 = 3.0;

pub fn draw(platform: &Platform, name: &str, title: &str, load: &Load, trials: &[Trial]) {
    let (slots, target) = (f64::from(platform.slots()), PERIOD * 1e3);
    let of_trials =
        |line: &dyn Fn(&Trial) -> Steps| COLOURS.into_iter().zip(trials.iter().map(line)).collect();
    let of_jobs = |value: &dyn Fn(&Job) -> f64| {
        let point = |(_, job): &(bool, Option<Job>)| job.as_ref().map(|job| (job.at_seconds, value(job)));
        of_trials(&|trial| trial.periods.iter().filter_map(point).collect())
    };
    let step = load.seconds() / load.rates.len() as f64;
    let rates = load.rates.iter().enumerate().map(|(at, rate)| ((at + 1) as f64 * step, *rate)).collect();
    let panel = |title: &str, most: f64, limit, lines| Panel { title: title.to_owned(), most, limit, lines };
    let mut panels = vec![
        panel(
            "Records a second",
            load.rates.iter().copied().fold(0.0, f64::max),
            None,
            vec![("#333", rates)],
        ),
        panel("Block interval, ms", target, None, of_jobs(&|job| job.block_interval_ms)),
        panel("Slots in use", slots, None, of_jobs(&|job| f64::from(job.tasks).min(slots))),
        panel(
            "Job latency, ms, against the target. A line ends where jobs did not end in the run",
            MOST_LATENCY * target,
            Some(target),
            of_jobs(&|job| job.latency_ms),
        ),
    ];
    if trials.iter().any(|trial| trial.optional_records() > 0.0) {
        let tasks =
            |sample: &Sample| (sample.at_seconds, sample.optional.iter().map(|it| it.tasks as f64).sum());
        let lines: Vec<(_, Steps)> = of_trials(&|trial| trial.samples.iter().map(tasks).collect());
        let most = lines.iter().flat_map(|(_, steps)| steps).map(|(_, tasks)| *tasks).fold(0.0, f64::max);
        panels.push(panel("Optional tasks a second", most, None, lines));
    }
    let kind = match platform {
        Platform::Cores => format!("CPU-bound on {slots} cores"),
        Platform::Waiting(_) => format!("{slots} slots with a task that waits"),
    };
    let (name, title) =
        (format!("ibloc-{}-{name}", platform.name()), format!("{title}: {kind}, period {target} ms"));
    let legend = Vec::from_iter(trials.iter().map(|trial| trial.law.to_string()));
    chart::draw(&name, &title, &legend, load.seconds(), &panels);
}
