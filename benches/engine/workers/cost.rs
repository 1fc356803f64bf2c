//! Word count's CPU for a record on workers, against one process that is exactly once on the same topics.

use std::collections::HashMap;

use orientstream_datasets::Dataset;

use super::stage::{Stage, cpu_seconds, stop};
use crate::Scale;
use crate::table::Figure;

const PARTITIONS: i32 = 4;
const BACKLOG: u64 = 20_000_000;
const PACES: [f64; 2] = [400_000.0, 40_000.0];
const PACED_SECONDS: u64 = 15;

pub fn run(scale: Scale) -> Vec<Figure> {
    let mut figures = Vec::new();
    for pace in [None].into_iter().chain(PACES.map(Some)) {
        let load = pace.map_or("a backlog".to_owned(), |rate| format!("{rate}/s"));
        let [(one, answer), shared @ ..] = [0, 1, 2].map(|workers| measure(workers, pace, scale));
        figures.push(Figure::new(
            format!("word count, {load}: CPU for a record in one process"),
            1e9 * one,
            "ns",
        ));
        for ((seconds, counts), workers) in shared.into_iter().zip(["one worker", "two workers"]) {
            assert!(counts == answer, "{workers} counted differently");
            figures.push(
                Figure::new(format!("word count, {load}: CPU on {workers}"), seconds / one, "times")
                    .at_most(1.5),
            );
        }
    }
    figures
}

/// The CPU seconds for a record, and each word's last row. With no `workers` it is one process.
fn measure(workers: usize, pace: Option<f64>, scale: Scale) -> (f64, HashMap<Vec<u8>, Vec<u8>>) {
    let (stage, mut sentences) = (Stage::words(PARTITIONS, &[]), Dataset::Sentences.generator(1, None));
    let mut records =
        if pace.is_none() { stage.feed(&mut *sentences, 1e9, scale.of(BACKLOG) as f64 / 1e9) } else { 0 };
    let processes = if workers == 0 { vec![stage.spawn("run")] } else { stage.workers(workers) };
    let mut before = 0.0;
    if let Some(rate) = pace {
        stage.feed(&mut *sentences, rate, 3.0);
        stage.await_all_read();
        before = cpu_seconds(&processes);
        records = stage.feed(&mut *sentences, rate, scale.of(PACED_SECONDS) as f64);
    }
    stage.await_all_read();
    let seconds = cpu_seconds(&processes) - before;
    stop(processes);
    let rows = stage.output.consume_all().into_iter().map(|row| (row.key.unwrap(), row.value.unwrap()));
    (seconds / records as f64, rows.collect())
}
