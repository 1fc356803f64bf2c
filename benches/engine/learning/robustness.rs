//! Faulty samples, changes of regime, and the time that learning takes.

use std::hint::black_box;

use orientstream_predictor::{Example, Model, Options, Verdict};
use rustix::time::{ClockId, clock_gettime};

use super::data::{mean, score, storm_table};
use super::synthetic;
use crate::Scale;
use crate::support::shared_data;
use crate::table::Figure;

/// As many as the smallest of these tables has.
const ROWS: usize = 750;
const TABLES: [&str; 4] = ["wc-3d-c4", "wc-6d-c1", "sol-6d-c2", "wc-c1-3d-c1"];
/// A stream's verdicts count from here.
const WARM_UP: usize = 100;

fn tables(scale: Scale) -> Vec<Vec<Example>> {
    let mut tables = vec![synthetic::load(1, ROWS)];
    if let Some(folder) = shared_data("storm-configs") {
        for (table, target) in TABLES.iter().flat_map(|table| [(table, "throughput"), (table, "latency")]) {
            tables.push(storm_table(&folder, table, target, 0)[..ROWS].to_vec());
        }
    }
    tables.truncate(scale.of(tables.len() as u64) as usize);
    tables
}

/// Also gives the CPU time in milliseconds.
fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let (start, result) = (clock_gettime(ClockId::ThreadCPUTime), work());
    let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
    (result, spent.tv_sec as f64 * 1e3 + spent.tv_nsec as f64 / 1e6)
}

fn changed(examples: &[Example], change: impl Fn(usize, f64) -> f64) -> Vec<Example> {
    let rows = examples.iter().enumerate();
    rows.map(|(row, it)| Example { target: change(row, it.target), ..it.clone() }).collect()
}

pub fn outliers(scale: Scale) -> Vec<Figure> {
    let factor = |row: usize| match row % 100 {
        25 => 3.0,
        75 => 1.0 / 3.0,
        _ => 1.0,
    };
    let (mut at_once, mut in_turn, mut costs, mut false_alarms) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for table in tables(scale) {
        let examples = changed(&table, |row, target| factor(row) * target);
        at_once.extend(Model::fit(Options::default(), &examples).1.into_iter().enumerate());
        let mut model = Model::new(Options::default());
        let (verdicts, learning) = timed(|| Vec::from_iter(examples.iter().map(|it| model.learn(it))));
        let ((), predicting) =
            timed(|| examples.iter().for_each(|it| _ = black_box(model.predict(&it.features, None))));
        in_turn.extend(verdicts.into_iter().enumerate().skip(WARM_UP));
        costs.push([learning, predicting].map(|total| total / ROWS as f64));
        false_alarms += model.regime_changes();
    }
    let mut figures = Vec::new();
    for (how, verdicts) in [("all at once", at_once), ("one at a time", in_turn)] {
        let dropped = |faulty: bool| {
            let own = verdicts.iter().filter(|(row, _)| (factor(*row) != 1.0) == faulty);
            100.0 * mean(own.map(|(_, verdict)| f64::from(*verdict == Verdict::Outlier)))
        };
        figures
            .push(Figure::new(format!("{how}: faults not caught"), 100.0 - dropped(true), "%").at_most(10.0));
        figures.push(Figure::new(format!("{how}: other samples dropped"), dropped(false), "%").under(2.0));
    }
    let [learning, predicting] = [0, 1].map(|step| mean(costs.iter().map(|cost| cost[step])));
    figures.extend([
        Figure::new("changes of regime wrongly found", false_alarms as f64, ""),
        Figure::new("CPU time to learn a sample", learning, "ms").under(10.0),
        Figure::new("CPU time for 300 predictions", 300.0 * predicting, "ms").under(100.0),
    ]);
    figures
}

/// The error after 20 samples of a new regime, against that of a model which had only ever seen that regime.
pub fn drift(scale: Scale) -> Vec<Figure> {
    type Change = fn(f64, f64) -> f64;
    let changes: [(&str, Change); 3] = [
        ("tripled", |target, _| 3.0 * target),
        ("a fifth less", |target, _| 0.8 * target),
        ("half the median added", |target, median| target + median / 2.0),
    ];
    let mut ratios = changes.map(|_| Vec::new());
    for table in tables(scale) {
        let mut targets = Vec::from_iter(table.iter().map(|it| it.target));
        let median = *targets.select_nth_unstable_by(ROWS / 2, f64::total_cmp).1;
        let (before, _) = Model::fit(Options::default(), &table[..200]);
        for ((_, change), ratios) in changes.iter().zip(&mut ratios) {
            let (mut model, after) = (before.clone(), changed(&table, |_, target| change(target, median)));
            after[200..220].iter().for_each(|example| _ = model.learn(example));
            let (settled, _) = Model::fit(Options::default(), &after[..200]);
            ratios.push(score(&model, &after[450..]).log_error / score(&settled, &after[450..]).log_error);
        }
    }
    let figures = changes.iter().zip(ratios).map(|((what, _), ratios)| {
        eprintln!("{what}: {ratios:.2?}");
        let ratio = mean(ratios.iter().map(|ratio| ratio.ln())).exp();
        Figure::new(format!("{what}: error after 20 samples"), ratio, "times normal").at_most(1.25)
    });
    figures.collect()
}
