//! Draws an experiment as panels over one time axis.

use std::fmt::Write;
use std::path::PathBuf;

use orientstream_spec::{Job, Sample};

use super::trial::{Load, PERIOD, Platform, Trial};

const WIDTH: f64 = 860.0;
const ACROSS: (f64, f64) = (72.0, WIDTH - 20.0);
const TOP: f64 = 72.0;
const PANEL: f64 = 100.0;
const GAP: f64 = 34.0;
/// Colours that colour-blind readers can tell apart.
const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#999999"];
/// Latencies are cut off at this many times the target.
const MOST_LATENCY: f64 = 3.0;

/// Each value holds from the time before it until its own.
type Steps = Vec<(f64, f64)>;

struct Panel {
    title: String,
    most: f64,
    /// A bound, drawn dashed.
    limit: Option<f64>,
    lines: Vec<(&'static str, Steps)>,
}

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
    let height = TOP + (PANEL + GAP) * panels.len() as f64 + 10.0;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' font-family='sans-serif' \
         font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n"
    );
    text(
        &mut svg,
        (ACROSS.0, 22.0),
        "font-size='15' font-weight='bold'",
        &format!("{title}: {kind}, period {target} ms"),
    );
    for (at, (colour, trial)) in COLOURS.into_iter().zip(trials).enumerate() {
        let label = format!("■ {}", trial.law);
        text(&mut svg, (ACROSS.0 + 180.0 * at as f64, 42.0), &format!("fill='{colour}'"), &label);
    }
    for (at, panel) in panels.iter().enumerate() {
        panel.draw(&mut svg, TOP + (PANEL + GAP) * at as f64, load.seconds());
    }
    for tick in 0..=8 {
        let (x, seconds) = (
            ACROSS.0 + (ACROSS.1 - ACROSS.0) * f64::from(tick) / 8.0,
            load.seconds() * f64::from(tick) / 8.0,
        );
        text(&mut svg, (x, height - GAP + 6.0), "text-anchor='middle'", &format!("{seconds} s"));
    }
    let file =
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("ibloc-{}-{name}.svg", platform.name()));
    std::fs::write(&file, svg + "</svg>\n").unwrap();
    eprintln!("Drew {}", file.display());
}

fn text(svg: &mut String, (x, y): (f64, f64), style: &str, text: &str) {
    writeln!(svg, "<text x='{x:.0}' y='{y:.0}' {style}>{text}</text>").unwrap();
}

impl Panel {
    fn draw(&self, svg: &mut String, top: f64, seconds: f64) {
        let x = |at: f64| ACROSS.0 + (ACROSS.1 - ACROSS.0) * (at / seconds).min(1.0);
        let y = |value: f64| top + PANEL * (1.0 - (value / self.most.max(1.0)).min(1.0));
        text(svg, (ACROSS.0, top - 7.0), "", &self.title);
        let levels = [(0.0, "stroke='#888'"), (self.most, "stroke='#e2e2e2'")].into_iter();
        for (level, style) in
            levels.chain(self.limit.map(|limit| (limit, "stroke='#333' stroke-dasharray='4 3'")))
        {
            writeln!(svg, "<path d='M{} {:.1}H{}' {style}/>", ACROSS.0, y(level), ACROSS.1).unwrap();
            text(svg, (ACROSS.0 - 6.0, y(level) + 4.0), "text-anchor='end'", &format!("{level:.0}"));
        }
        // The first line is the one to see where they overlap.
        for (colour, steps) in self.lines.iter().rev().filter(|(_, steps)| !steps.is_empty()) {
            let path: String =
                steps.iter().map(|(until, value)| format!("V{:.1}H{:.1}", y(*value), x(*until))).collect();
            let style = format!("fill='none' stroke='{colour}' stroke-width='1.6'");
            writeln!(svg, "<path d='M{} {:.1}{path}' {style}/>", ACROSS.0, y(steps[0].1)).unwrap();
        }
    }
}
