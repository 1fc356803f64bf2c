//! The binary, with its sidecar and default tuning, beside a plain loop that does the same job.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use orientstream_datasets::Dataset;

use crate::support::{Scratch, assert_same_counts, counts, example};
use crate::table::Figure;
use crate::usage::{self, Usage};
use crate::{Scale, manifest, plain_loops};

const RUNS: usize = 3;
pub const MOST_TIMES_THE_LOOP: f64 = 1.25;
const LEAST_PERCENT_OF_SPEED_UP: f64 = 85.0;
const MOST_WORD_COUNT_MIB: f64 = 100.0;

struct Job<'a> {
    dataset: Dataset,
    records: u64,
    manifest: &'a str,
    plain_loop: &'a str,
    key: &'a [&'a str],
}

pub fn word_count(scale: Scale) -> Vec<Figure> {
    let (mut figures, memory) = compare(&Job {
        dataset: Dataset::Sentences,
        records: scale.of(3_000_000),
        manifest: &example("word-count.yaml"),
        plain_loop: plain_loops::WORD_COUNT,
        key: &["word"],
    });
    figures.push(memory.under(MOST_WORD_COUNT_MIB));
    figures
}

pub fn log_counts(scale: Scale) -> Vec<Figure> {
    let (mut figures, memory) = compare(&Job {
        dataset: Dataset::Logs,
        records: scale.of(5_000_000),
        manifest: &manifest("log-counts.yaml").to_string_lossy(),
        plain_loop: plain_loops::LOG_COUNTS,
        key: &["severity", "code"],
    });
    figures.push(memory);
    figures
}

/// Returns the engine's peak memory apart from the other figures.
fn compare(job: &Job) -> (Vec<Figure>, Figure) {
    let scratch = Scratch::new();
    write_input(&scratch.path("input"), job);
    let run = ["run", job.manifest, "--set", "input=input", "--set", "output=engine.jsonl", "--overwrite"];
    let (mut plain, mut engine) = (Vec::new(), Vec::new());
    // In turns, so that a busy spell of the machine falls on both.
    for _ in 0..RUNS {
        plain.push(usage::of(
            &std::env::current_exe().unwrap(),
            &scratch,
            &[job.plain_loop, "input", "plain.jsonl"],
        ));
        engine.push(usage::of_engine(&scratch, &run));
        let answer = |name| counts(&scratch.rows(name), job.key, "count");
        assert_same_counts(&answer("engine.jsonl"), &answer("plain.jsonl"));
    }
    let best = |runs: &[Usage]| *runs.iter().min_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds)).unwrap();
    let peak = |runs: &[Usage]| runs.iter().map(|run| run.peak_mib).fold(0.0, f64::max);
    let ratio = best(&engine).cpu_seconds / best(&plain).cpu_seconds;
    let mut figures = vec![
        Figure::new("input", job.records as f64, "records"),
        Figure::new("plain loop's CPU time", best(&plain).cpu_seconds, "s"),
        Figure::new("CPU time", best(&engine).cpu_seconds, "s"),
        Figure::new("wall time", best(&engine).wall_seconds, "s"),
        Figure::new("CPU time against the loop's", ratio, "times").at_most(MOST_TIMES_THE_LOOP),
    ];
    figures.extend(speed_ups(&scratch, job, &run, best(&plain).wall_seconds));
    (figures, Figure::new("peak memory", peak(&engine), "MiB"))
}

/// What a second core gives the loop, which is all that the machine has to give, and what it gives the engine.
fn speed_ups(scratch: &Scratch, job: &Job, run: &[&str], one_loop_seconds: f64) -> [Figure; 3] {
    let shortest = |seconds: &dyn Fn() -> f64| (0..RUNS).map(|_| seconds()).fold(f64::INFINITY, f64::min);
    let plain =
        |output| usage::of(&std::env::current_exe().unwrap(), scratch, &[job.plain_loop, "input", output]);
    let two_loops = shortest(&|| {
        std::thread::scope(|scope| {
            let other = scope.spawn(|| plain("other.jsonl"));
            plain("plain.jsonl").wall_seconds.midpoint(other.join().unwrap().wall_seconds)
        })
    });
    let [one, two] = ["0", "0,1"].map(|cores| {
        let words = [&["--cpu-list", cores, env!("CARGO_BIN_EXE_orientstream")], run].concat();
        shortest(&|| usage::of(Path::new("taskset"), scratch, &words).wall_seconds)
    });
    let (loops, ours) = (2.0 * one_loop_seconds / two_loops, one / two);
    [
        Figure::new("speed-up of two plain loops", loops, "times"),
        Figure::new("speed-up on two cores", ours, "times"),
        Figure::new("of the loops' speed-up", 100.0 * ours / loops, "%").at_least(LEAST_PERCENT_OF_SPEED_UP),
    ]
}

fn write_input(path: &Path, job: &Job) {
    let mut generator = job.dataset.generator(1, None);
    let (mut file, mut record) = (BufWriter::new(File::create(path).unwrap()), Vec::new());
    for _ in 0..job.records {
        record.clear();
        generator.write_next(&mut record);
        record.push(b'\n');
        file.write_all(&record).unwrap();
    }
    // Otherwise the kernel would write it out during the first run.
    file.into_inner().unwrap().sync_all().unwrap();
}
