//! Errors and coverage on held-out rows.

use orientstream_predictor::{Example, Method, Model, Options};

use super::data::{Score, mean, rows, score, storm_table};
use super::python_shuffle::{check_against_python, shuffled};
use crate::Scale;
use crate::support::shared_data;
use crate::table::Figure;

const SEEDS: u32 = 3;
const MOST_HELD_OUT: usize = 500;

/// Of the blend, and of the paper's EDKR.
fn scores(learned: &[Example], held_out: &[Example]) -> [Score; 2] {
    [Method::Blend, Method::Paper]
        .map(|method| score(&Model::fit(Options { method, ..Options::default() }, learned).0, held_out))
}

/// One row of the baselines. Each RAE is over the best baseline's.
struct Case {
    size: usize,
    blend: f64,
    paper: f64,
    percent_covered: f64,
}

pub fn storm(scale: Scale) -> Vec<Figure> {
    let Some(folder) = shared_data("storm-configs") else { return Vec::new() };
    check_against_python();
    let baselines = rows(&folder.join("baselines.txt"));
    let cases = Vec::from_iter(baselines.iter().take(scale.of(baselines.len() as u64) as usize).map(|cells| {
        let (table, target, size) = (&cells[0], &cells[1], cells[2].parse().unwrap());
        let best = cells[3..].iter().map(|cell| cell.parse().unwrap()).fold(f64::MAX, f64::min);
        let runs = Vec::from_iter((0..SEEDS).map(|seed| {
            let examples = storm_table(&folder, table, target, seed);
            scores(&examples[..size], &examples[size..examples.len().min(size + MOST_HELD_OUT)])
        }));
        let [blend, paper] = [0, 1].map(|method| mean(runs.iter().map(|run| run[method].rae)));
        let percent_covered = mean(runs.iter().map(|run| run[0].percent_covered));
        eprintln!("{table} {target} {size}: RAE {blend:.3}, best baseline {best}, paper {paper:.3}; {percent_covered:.1}% covered");
        Case { size, blend: blend / best, paper: paper / best, percent_covered }
    }));
    let mut figures = Vec::new();
    for size in [Some(30), Some(100), Some(500), None] {
        let own = Vec::from_iter(cases.iter().filter(|case| size.is_none_or(|size| case.size == size)));
        let ratio = |of: fn(&Case) -> f64| 100.0 * mean(own.iter().map(|case| of(case).ln())).exp();
        let covered = mean(own.iter().map(|case| case.percent_covered));
        let what = size.map_or("all sizes".to_owned(), |size| format!("{size} rows"));
        if !own.is_empty() {
            figures.extend([
                Figure::new(format!("{what}: RAE"), ratio(|case| case.blend), "% of the best").at_most(100.0),
                Figure::new(format!("{what}: the paper's RAE"), ratio(|case| case.paper), "% of the best"),
                Figure::new(format!("{what}: within the interval"), covered, "%").at_most(95.0),
                Figure::new(format!("{what}: outside it"), 100.0 - covered, "%").at_most(15.0),
            ]);
        }
    }
    figures
}

/// From task managers and throughput, with each of the runs held out in turn.
pub fn flink(scale: Scale) -> Vec<Figure> {
    let Some(path) = shared_data("flink-runs/cars.csv") else { return Vec::new() };
    let table = shuffled(rows(&path), 0);
    let mut runs = Vec::from_iter(table.iter().map(|cells| &cells[0]));
    runs.sort();
    runs.dedup();
    let mut figures = Vec::new();
    for (target, column) in [("CPU load", 6), ("latency", 7)] {
        let examples = |is_wanted: &dyn Fn(&String) -> bool| {
            Vec::from_iter(table.iter().filter(|cells| is_wanted(&cells[0])).filter_map(|cells| {
                let number = |column: usize| cells[column].parse::<f64>().ok().filter(|it| it.is_finite());
                let group = runs.iter().position(|run| **run == cells[0]).map(|run| run as u64);
                Some(Example { group, ..Example::new(vec![number(2)?, number(4)?], number(column)?) })
            }))
        };
        for run in &runs {
            let mut learned = examples(&|name| name != *run);
            learned.truncate(scale.of(learned.len() as u64) as usize);
            let [blend, paper] = scores(&learned, &examples(&|name| name == *run));
            figures.extend([
                Figure::new(format!("{target} of {run}: RAE"), blend.rae, ""),
                Figure::new(format!("{target} of {run}: the paper's RAE"), paper.rae, ""),
                Figure::new(format!("{target} of {run}: within the interval"), blend.percent_covered, "%"),
            ]);
        }
    }
    figures
}
