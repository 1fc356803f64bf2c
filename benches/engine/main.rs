//! Measures the engine against its targets. `docs/testing.md` says what each figure means.

mod chart;
mod checkpoints;
mod cpu_time;
mod endless;
mod ibloc;
mod idle;
mod learning;
mod lookup;
mod overload;
mod peers;
mod plain_loops;
mod prediction;
mod python;
mod redeploy;
mod server;
mod soak;
#[allow(dead_code, unused_imports, reason = "the end-to-end tests use the rest")]
#[path = "../../tests/end_to_end/support/mod.rs"]
mod support;
mod table;
mod tuning;
mod usage;
mod workers;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use table::Figure;

type Benchmark = fn(Scale) -> Vec<Figure>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("word-count", cpu_time::word_count),
    ("log-counts", cpu_time::log_counts),
    ("peers", peers::run),
    ("workloads", workloads::run),
    ("sliding", workloads::sliding),
    ("python", python::run),
    ("redeploy", redeploy::run),
    ("checkpoints", checkpoints::throughput),
    ("restart", checkpoints::restart),
    ("memory-limit", checkpoints::memory_limit),
    ("soak", soak::run),
    ("ibloc-cores", ibloc::on_cores),
    ("ibloc-slots", ibloc::on_slots),
    ("optional", ibloc::example),
    ("low-load", ibloc::low_load),
    ("overload", overload::run),
    ("idle", idle::run),
    ("server", server::run),
    ("lookup", lookup::run),
    ("fourfold", lookup::fourfold),
    ("storm-tables", learning::storm),
    ("flink-runs", learning::flink),
    ("outliers", learning::outliers),
    ("drift", learning::drift),
    ("choice", learning::choice),
    ("prediction", prediction::run),
    ("tuning", tuning::simulated),
    ("tuning-kafka", tuning::from_kafka),
    ("simulator", tuning::simulator_error),
    ("sidecar", tuning::sidecar_cost),
    ("workers", workers::cost_and_pauses),
    ("workers-lookup", workers::lookup),
    ("workers-100", workers::hundred),
];

/// These take long, so they run only when they are named.
const LONG: &[&str] = &[
    "peers",
    "soak",
    "prediction",
    "ibloc-cores",
    "ibloc-slots",
    "tuning",
    "tuning-kafka",
    "simulator",
    "sidecar",
    "server",
    "workers",
    "workers-lookup",
    "workers-100",
];

/// Runs the benchmarks, and exits with 1 if a target is missed at full size.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// The benchmarks to run. By default, all but the long ones.
    #[arg(value_parser = Vec::from_iter(BENCHMARKS.iter().map(|(name, _)| *name)))]
    names: Vec<String>,
    /// Multiplies sizes and durations, for a quick look. Targets are judged only at 1.
    #[arg(long, default_value = "1", value_parser = Scale::parse)]
    scale: Scale,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Scale(f64);

impl Scale {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let factor = text.parse().ok().filter(|factor| *factor > 0.0 && *factor <= 100.0);
        factor.map(Self).ok_or("write a number above 0 and up to 100")
    }

    fn of(self, full_size: u64) -> u64 {
        (full_size as f64 * self.0).ceil() as u64
    }
}

fn manifest(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "benches/engine/manifests", name].iter().collect()
}

fn main() -> ExitCode {
    // This binary is also the child processes that it measures with.
    let words: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(words.iter().map(String::as_str)).as_slice() {
        [usage::COMMAND, program, arguments @ ..] => usage::run_and_print(program, arguments),
        [plain_loops::WORD_COUNT, input, output] => plain_loops::word_count(input, output).unwrap(),
        [plain_loops::LOG_COUNTS, input, output] => plain_loops::log_counts(input, output).unwrap(),
        [peers::bare_consumer::COMMAND, topic, _] => peers::bare_consumer::run(topic),
        _ => return run(Arguments::parse()),
    }
    ExitCode::SUCCESS
}

fn run(Arguments { names, scale, .. }: Arguments) -> ExitCode {
    let judged = scale == Scale(1.0);
    let mut figures = Vec::new();
    for (name, benchmark) in BENCHMARKS {
        if names.is_empty() && !LONG.contains(name) || names.iter().any(|chosen| chosen == name) {
            eprintln!("Running {name}");
            figures.extend(benchmark(scale).into_iter().map(|figure| (*name, figure)));
        }
    }
    table::print(&figures, judged);
    ExitCode::from(u8::from(judged && figures.iter().any(|(_, figure)| figure.is_met() == Some(false))))
}
