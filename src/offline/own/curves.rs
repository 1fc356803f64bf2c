//! How a method's errors and classifiers improve as it learns more of a topology's samples.

use std::path::Path;

use orientstream_predictor::{Figure, Interval, Options, Threshold};
use serde::Serialize;

use super::fitted::{Fitted, Fold, LEAST_TO_LEARN};
use crate::exit::Exit;
use crate::offline::dataset::MethodName;
use crate::offline::plot::{self, Series};

pub struct Curve {
    pub method: MethodName,
    pub points: Vec<Point>,
}

#[derive(Serialize)]
pub struct Point {
    rows: usize,
    rae: Option<f64>,
    rae_with_outliers_learned: Option<f64>,
    meets_latency: f64,
    meets_throughput: f64,
}

impl Curve {
    /// The rows learned double, and then are all.
    pub fn of(method: MethodName, folds: &[Fold], figure: Figure, seed: u64) -> Self {
        let all = folds.iter().map(|fold| fold.learned.len()).sum::<usize>() / folds.len();
        let sizes = (0..).map(|step| LEAST_TO_LEARN << step).take_while(|size| 3 * size < 2 * all);
        let point = |most: usize| {
            let [screened, unscreened] = [false, true].map(|learns_outliers| {
                Fitted::new(folds, Options { learns_outliers, ..method.options(seed) }, most)
            });
            Point {
                rows: most.min(all),
                rae: screened.whole("", figure).errors.rae,
                rae_with_outliers_learned: unscreened.whole("", figure).errors.rae,
                meets_latency: screened.accuracy(Threshold::Latency),
                meets_throughput: screened.accuracy(Threshold::Throughput),
            }
        };
        Self { method, points: sizes.chain([usize::MAX]).map(point).collect() }
    }
}

pub fn write_plots(
    folder: &Path,
    target: Figure,
    curves: &[Curve],
    outcomes: &[(f64, Interval)],
) -> Result<Vec<String>, Exit> {
    let series = |suffix: &str, value: fn(&Point) -> Option<f64>| -> Vec<Series> {
        let one = |Curve { method, points }: &Curve| {
            let values = points.iter().map(|point| (point.rows as f64, value(point).unwrap_or(0.0)));
            (format!("{}{suffix}", method.name()), values.collect())
        };
        curves.iter().map(one).collect()
    };
    let outliers = [
        series(", without outliers", |it| it.rae),
        series(", outliers learned", |it| it.rae_with_outliers_learned),
    ];
    let classifiers = [
        series(", latency", |it| Some(100.0 * it.meets_latency)),
        series(", throughput", |it| Some(100.0 * it.meets_throughput)),
    ];
    let target = target.name();
    let plots = [
        ("learning-curve.svg", plot::learning_curve(target, &series("", |it| it.rae))),
        ("predicted-against-true.svg", plot::against_true(target, MethodName::Blend.name(), outcomes)),
        (
            "outliers.svg",
            plot::errors(&format!("Retraining without outliers of {target}"), &outliers.concat()),
        ),
        ("classifiers.svg", plot::accuracy(&classifiers.concat())),
    ];
    plot::write(folder, &plots)
}
