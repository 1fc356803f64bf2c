//! `evaluate`: how well each method predicts rows of a table that it has not learned.

use std::path::{Path, PathBuf};

use clap::Args;
use orientstream_predictor::{Interval, Options};
use serde::Serialize;
use serde_json::json;

use super::dataset::{Dataset, DatasetArguments, MethodName, Source};
use super::holdout::{Errors, Folds, LearnerScore, Score};
use super::numbers::rounded;
use super::plot;
use super::table::Remarks;
use crate::exit::Exit;
use crate::log::to_stdout;

const LEAST_ROWS: usize = 12;

#[derive(Args)]
pub struct EvaluateArguments {
    #[command(flatten)]
    dataset: DatasetArguments,
    /// Evaluate only this method
    #[arg(long)]
    method: Option<MethodName>,
    /// Also score classifiers of whether the target is at most this
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true, value_parser = finite)]
    threshold: Option<f64>,
    /// Write learning-curve.svg and predicted-against-true.svg in this folder
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or("write a number, in the target's unit")
}

#[derive(Serialize)]
struct Evaluation {
    method: MethodName,
    #[serde(flatten)]
    errors: Errors,
    coverage: f64,
    learners: Vec<LearnerScore>,
    outliers: Remarks,
    /// Left out where there are no outliers.
    with_outliers_learned: Option<Errors>,
    classification: Option<Classification>,
    /// Only with `--plots`, as it takes as long as the rest.
    learning_curve: Vec<CurvePoint>,
    #[serde(skip)]
    outcomes: Vec<(f64, Interval)>,
}

/// Each is a share of the rows that is classified rightly.
#[derive(Serialize)]
struct Classification {
    classifier: f64,
    predicted_value: f64,
    majority_class: f64,
}

#[derive(Serialize)]
struct CurvePoint {
    rows: usize,
    #[serde(flatten)]
    errors: Errors,
}

pub fn evaluate(arguments: &EvaluateArguments, json: bool) -> Result<(), Exit> {
    let source = Source::read(&arguments.dataset, LEAST_ROWS)?;
    if let Some(folder) = &arguments.plots {
        std::fs::create_dir_all(folder)
            .map_err(|error| Exit::Usage(format!("cannot make the folder {}: {error}", folder.display())))?;
    }
    let dataset = match source {
        Source::Table(dataset) => dataset,
        Source::Topology(_) if arguments.method.is_some() || arguments.threshold.is_some() => {
            let why = "a topology's samples are scored by every method and on the topology's own thresholds; \
                       leave out `--method` and `--threshold`";
            return Err(Exit::Usage(why.into()));
        }
        Source::Topology(samples) => {
            return super::own::evaluate(&samples, arguments.dataset.seed, arguments.plots.as_deref(), json);
        }
    };
    let one_group =
        || Exit::Usage("the column that --group names has one value, so nothing can be held out".into());
    let folds = Folds::new(&dataset.examples).ok_or_else(one_group)?;
    let methods = arguments.method.map_or(vec![MethodName::Blend, MethodName::Paper], |method| vec![method]);
    let evaluations =
        Vec::from_iter(methods.into_iter().map(|it| Evaluation::of(it, &dataset, &folds, arguments)));
    let account = &dataset.account;
    let plots = arguments.plots.as_ref().map(|folder| write_plots(folder, &account.target, &evaluations));
    let plots = plots.transpose()?.unwrap_or_default();
    if json {
        let (seed, folds) = (arguments.dataset.seed, folds.count());
        let all =
            json!({"seed": seed, "table": account, "folds": folds, "methods": evaluations, "plots": plots});
        to_stdout(&all.to_string());
        return Ok(());
    }
    let what = if dataset.examples[0].group.is_some() { "group" } else { "row" };
    to_stdout(&format!("{}\nEach {what} is held out once, in {} folds", account.show(), folds.count()));
    evaluations.iter().for_each(|evaluation| to_stdout(&evaluation.show()));
    plots.iter().for_each(|path| to_stdout(&format!("Wrote {path}")));
    Ok(())
}

impl Evaluation {
    fn of(method: MethodName, dataset: &Dataset, folds: &Folds, arguments: &EvaluateArguments) -> Self {
        let options = method.options(arguments.dataset.seed);
        let (score, (_, outliers)) = (folds.score(options), dataset.fit(options));
        let classification = arguments.threshold.map(|threshold| {
            let meets = move |value: f64| value <= threshold;
            Classification {
                classifier: folds.accuracy(options, meets),
                predicted_value: score.accuracy(meets),
                majority_class: score.share_met(meets).max(1.0 - score.share_met(meets)),
            }
        });
        let Score { errors, coverage, learners, outcomes } = score;
        let curve =
            if arguments.plots.is_some() { folds.learning_curve(options, errors) } else { Vec::new() };
        Self {
            method,
            errors,
            coverage,
            learners,
            with_outliers_learned: (outliers.count > 0)
                .then(|| folds.score(Options { learns_outliers: true, ..options }).errors),
            outliers,
            classification,
            learning_curve: curve.into_iter().map(|(rows, errors)| CurvePoint { rows, errors }).collect(),
            outcomes,
        }
    }

    fn show(&self) -> String {
        let row = |name: &str, Errors { mae, rae }: Errors| {
            let rae = rae.map_or("-".to_owned(), |rae| format!("{rae:.3}"));
            format!("\n  {name:26}{:>12}{rae:>8}", rounded(mae, 4))
        };
        let whole = if self.method == MethodName::Paper { "EDKR" } else { "blend" };
        let mut text = format!(
            "\n{:28}{:>12}{:>8}{:>8}",
            format!("Method: {}", self.method.name()),
            "MAE",
            "RAE",
            "Weight"
        );
        for LearnerScore { name, errors, weight } in &self.learners {
            text += &format!("{}{weight:>8.2}", row(&name.replace('_', " "), *errors));
        }
        text += &row(whole, self.errors);
        text.extend(self.with_outliers_learned.map(|it| row(&format!("{whole}, outliers learned"), it)));
        let percent = |share: f64| format!("{:.1}%", 100.0 * share);
        text += &format!("\nThe 90% intervals cover {}", percent(self.coverage));
        if let Some(Classification { classifier, predicted_value, majority_class }) = self.classification {
            let [classifier, value, majority] = [classifier, predicted_value, majority_class].map(percent);
            text += &format!(
                "\nRight about the threshold: classifier {classifier}, predicted value {value}, majority class {majority}"
            );
        }
        text + &self.outliers.show("Outliers")
    }
}

fn write_plots(folder: &Path, target: &str, evaluations: &[Evaluation]) -> Result<Vec<String>, Exit> {
    let curves = Vec::from_iter(evaluations.iter().map(|evaluation| {
        let points =
            evaluation.learning_curve.iter().map(|it| (it.rows as f64, it.errors.rae.unwrap_or(0.0)));
        (evaluation.method.name().to_owned(), points.collect())
    }));
    let first = &evaluations[0];
    let plots = [
        ("learning-curve.svg", plot::learning_curve(target, &curves)),
        ("predicted-against-true.svg", plot::against_true(target, first.method.name(), &first.outcomes)),
    ];
    plot::write(folder, &plots)
}
