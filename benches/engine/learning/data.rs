//! The tables, and a model's score on their rows.

use std::path::Path;

use orientstream_predictor::{Example, Model};

use super::python_shuffle::shuffled;

/// The cells of each row after the header.
pub fn rows(path: &Path) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().skip(1).map(|line| line.split(',').map(|cell| cell.trim().to_owned()).collect()).collect()
}

/// Each table ends with throughput and latency. A row where either is not positive is a faulty one.
pub fn storm_table(folder: &Path, table: &str, target: &str, seed: u32) -> Vec<Example> {
    let examples = rows(&folder.join(format!("{table}.csv"))).into_iter().filter_map(|cells| {
        let mut settings: Vec<f64> = cells.iter().map(|cell| cell.parse().unwrap()).collect();
        let (latency, throughput) = (settings.pop()?, settings.pop()?);
        let measured = if target == "latency" { latency } else { throughput };
        (latency > 0.0 && throughput > 0.0).then(|| Example::new(settings, measured))
    });
    shuffled(examples.collect(), seed)
}

pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub struct Score {
    pub rae: f64,
    pub percent_covered: f64,
    /// The mean size of the logarithm of predicted over true.
    pub log_error: f64,
}

pub fn score(model: &Model, held_out: &[Example]) -> Score {
    let pairs =
        Vec::from_iter(held_out.iter().map(|it| (it.target, model.predict(&it.features, None).unwrap())));
    let middle = mean(held_out.iter().map(|it| it.target));
    Score {
        rae: mean(pairs.iter().map(|(truth, it)| (truth - it.expected).abs()))
            / mean(pairs.iter().map(|(truth, _)| (truth - middle).abs())),
        percent_covered: 100.0
            * mean(pairs.iter().map(|(truth, it)| f64::from((it.low..=it.high).contains(truth)))),
        log_error: mean(pairs.iter().map(|(truth, it)| (it.expected / truth).ln().abs())),
    }
}
