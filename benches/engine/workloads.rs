//! The topologies in `topologies/`, from generated files, at one size and at ten times that size.

use std::fs::File;

use crate::support::Scratch;
use crate::table::Figure;
use crate::usage::{self, Usage};
use crate::{Scale, manifest};

const MOST_TIMES_AS_LONG: f64 = 12.0;
/// What counts as no growth, given the noise of an allocator and a shared machine.
const LEVEL: f64 = 1.25;

const DISCARDED: &[(&str, &str)] = &[("output", "/dev/null"), ("serious", "/dev/null")];

/// Topologies that read the same files.
struct Family {
    /// Each param with its data set.
    inputs: &'static [(&'static str, &'static str)],
    /// The smaller size.
    size: Size,
    topologies: &'static [(&'static str, State)],
}

#[derive(Clone, Copy)]
enum Size {
    Records(u64),
    ScaleFactor(f64),
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Windowed,
    Other,
}

use Size::*;
use State::*;

const FAMILIES: &[Family] = &[
    Family {
        inputs: &[("input", "traffic"), ("roads", "roads")],
        size: Records(100_000),
        topologies: &[("traffic", Windowed)],
    },
    Family {
        inputs: &[("input", "timed_sentences")],
        // Long enough for the tuner to add its second thread, whose memory is no growth with the input.
        size: Records(200_000),
        topologies: &[("word-count-windowed", Windowed), ("rolling-top-words", Windowed)],
    },
    Family {
        inputs: &[("input", "sensors")],
        size: Records(400_000),
        topologies: &[("spike-detection", Windowed)],
    },
    Family {
        inputs: &[("input", "log_lines")],
        size: Records(300_000),
        topologies: &[("log-analysis", Other)],
    },
    Family {
        inputs: &[("customer", "customer"), ("orders", "orders"), ("lineitem", "lineitem")],
        size: ScaleFactor(0.03),
        topologies: &[("tpch-q3", Other), ("tpch-q3-sql", Other)],
    },
    Family {
        inputs: &[("person", "person"), ("auction", "auction"), ("bid", "bid")],
        size: ScaleFactor(0.25),
        topologies: &[
            ("nexmark/q0", Other),
            ("nexmark/q1", Other),
            ("nexmark/q2", Other),
            ("nexmark/q3", Other),
            ("nexmark/q5", Windowed),
            ("nexmark/q7", Windowed),
            ("nexmark/q8", Windowed),
        ],
    },
];

struct Run {
    usage: Usage,
    records_in: f64,
    records_out: f64,
}

pub fn run(scale: Scale) -> Vec<Figure> {
    FAMILIES.iter().flat_map(|family| family.measure(scale)).collect()
}

impl Family {
    fn measure(&self, scale: Scale) -> Vec<Figure> {
        let files = [1, 10].map(|times| {
            let scratch = Scratch::new();
            let size = match self.size {
                Records(records) => format!("--count={}", scale.of(records) * times),
                ScaleFactor(factor) => format!("--scale={}", (factor * scale.0).max(0.001) * times as f64),
            };
            self.inputs.iter().for_each(|(_, dataset)| generate(&scratch, dataset, &[&size]));
            scratch
        });
        let compare = |(name, state): &(&str, State)| {
            // A shared machine's speed drifts, so the small size is run on both sides of the large one.
            let [mut small, large, again] = [0, 1, 0].map(|size| self.run_one(&files[size], name));
            small.usage = small.usage.midpoint(again.usage);
            figures(name, *state, &small, &large)
        };
        self.topologies.iter().flat_map(compare).collect()
    }

    fn run_one(&self, scratch: &Scratch, name: &str) -> Run {
        let path = format!("{}/topologies/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(&path).unwrap();
        let params = self.inputs.iter().chain(DISCARDED);
        let used = params.filter(|(param, _)| text.contains(&format!("${{{param}}}")));
        measure(scratch, &path, used.map(|(param, file)| format!("{param}={file}")))
    }
}

fn figures(name: &str, state: State, small: &Run, large: &Run) -> Vec<Figure> {
    let figure = |what: &str, value, unit| Figure::new(format!("{name}: {what}"), value, unit);
    let (once, tenfold) = (small.usage, large.usage);
    let mut figures = vec![
        figure(
            &format!("rate on {} records", large.records_in),
            large.records_in / tenfold.cpu_seconds,
            "/CPU s",
        ),
        figure("CPU time at 10× the input", tenfold.cpu_seconds / once.cpu_seconds, "times")
            .at_most(MOST_TIMES_AS_LONG),
        figure("wall time at 10× the input", tenfold.wall_seconds / once.wall_seconds, "times")
            .at_most(MOST_TIMES_AS_LONG),
    ];
    if state == Windowed {
        figures.push(figure("peak memory", once.peak_mib, "MiB"));
        figures.push(
            figure("peak memory at 10×", tenfold.peak_mib, "MiB").at_most((once.peak_mib * LEVEL).ceil()),
        );
    }
    figures
}

/// A sliding window of 2 slides, and one of 100.
pub fn sliding(scale: Scale) -> Vec<Figure> {
    let scratch = Scratch::new();
    generate(&scratch, "sensors", &[&format!("--count={}", scale.of(4_000_000)), "--keys=1000"]);
    let mut figures = Vec::new();
    let [short, long] = [2, 100].map(|slides| {
        let params = ["input=sensors".to_owned(), format!("size={}s", 2 * slides)];
        let run = measure(&scratch, &manifest("sliding.yaml").to_string_lossy(), params.into_iter());
        for (what, count) in [("record", run.records_in), ("emitted row", run.records_out)] {
            let nanoseconds = run.usage.cpu_seconds * 1e9 / count;
            figures.push(Figure::new(format!("size/slide {slides}: CPU per {what}"), nanoseconds, "ns"));
        }
        run.usage.cpu_seconds
    });
    figures.push(Figure::new("CPU time at 100 against 2", long / short, "times").at_most(LEVEL));
    figures
}

/// Writes a file with the data set's name.
fn generate(scratch: &Scratch, dataset: &str, flags: &[&str]) {
    scratch.run(&[&["generate", dataset, "--out", dataset], flags].concat()).succeeds();
    // Otherwise the kernel would write it out during the first run.
    File::open(scratch.path(dataset)).unwrap().sync_all().unwrap();
}

fn measure(scratch: &Scratch, manifest: &str, params: impl Iterator<Item = String>) -> Run {
    let params: Vec<String> = params.map(|param| format!("--set={param}")).collect();
    let command = ["run", manifest, "--report", "report.json"].into_iter();
    let usage = usage::of_engine(scratch, &Vec::from_iter(command.chain(params.iter().map(String::as_str))));
    let report = scratch.json("report.json");
    let [records_in, records_out, dead, late] =
        ["records_in", "records_out", "dead_letters", "late_records"].map(|it| report[it].as_f64().unwrap());
    assert!(
        records_out > 0.0 && dead + late == 0.0,
        "{manifest}: {records_out} rows, {dead} dead, {late} late"
    );
    Run { usage, records_in, records_out }
}
