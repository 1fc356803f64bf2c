//! Word count with its splitting in Python: tuple by tuple in pystorm, and block by block in pyarrow.

use std::time::Instant;

use orientstream_datasets::Dataset;

use crate::Scale;
use crate::support::{Scratch, assert_same_counts, count_words, counts, example, generate};
use crate::table::Figure;

const RUNS: usize = 3;
const LEAST_RATIO: f64 = 20.0;

pub fn run(scale: Scale) -> Vec<Figure> {
    // Each gets a few seconds of work.
    let multi_lang = records_a_second("shell-bolt.yaml", scale.of(60_000));
    let arrow = records_a_second("python-bolt.yaml", scale.of(3_000_000));
    vec![
        Figure::new("multi-lang bolt", multi_lang, "records/s"),
        Figure::new("Arrow bolt", arrow, "records/s"),
        Figure::new("Arrow against multi-lang", arrow / multi_lang, "times").at_least(LEAST_RATIO),
    ]
}

/// The best of a few runs, each timed from the start of the process to its end.
fn records_a_second(manifest: &str, records: u64) -> f64 {
    let (scratch, text) = (Scratch::new(), generate(Dataset::Sentences, 1, None, records as usize));
    scratch.write("input", &text);
    let (manifest, expected) = (example(manifest), count_words(&text));
    let arguments = ["run", &manifest, "--set", "input=input", "--set", "output=counts.jsonl", "--overwrite"];
    let run = |_| {
        let running = scratch.spawn_with_python(&arguments, None);
        let started = Instant::now();
        running.wait().succeeds();
        let seconds = started.elapsed().as_secs_f64();
        assert_same_counts(&counts(&scratch.rows("counts.jsonl"), &["word"], "count"), &expected);
        records as f64 / seconds
    };
    (0..RUNS).map(run).fold(0.0, f64::max)
}
