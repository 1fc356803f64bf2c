//! `evaluate` on a topology's samples: every method beside the others, with whole configurations held out.

use std::path::Path;

use orientstream_predictor::{Figure, Interval, Options, Threshold, TopologyModel, Trial};
use serde::Serialize;
use serde_json::json;

use super::Samples;
use super::scores::{FOLDS, between_configurations, expected, fit, folds, shuffled, straight_line};
use crate::exit::Exit;
use crate::log::to_stdout;
use crate::offline::dataset::MethodName::{self, Blend, Paper};
use crate::offline::holdout::{Errors, share};
use crate::offline::model_file::write_whole;
use crate::offline::numbers::rounded;
use crate::offline::plot;

const LEAST_TO_LEARN: usize = 8;

struct Fold {
    learned: Vec<Trial>,
    held_out: Vec<Trial>,
}

/// One method's model of each fold.
struct Fitted<'a>(Vec<(&'a Fold, TopologyModel)>);

#[derive(Serialize)]
struct Row {
    name: String,
    #[serde(flatten)]
    errors: Errors,
    /// RAE.
    between_configurations: Option<f64>,
}

#[derive(Serialize)]
struct FigureScore {
    figure: &'static str,
    highest_over_lowest: f64,
    coverage: f64,
    predictors: Vec<Row>,
}

#[derive(Serialize)]
struct ThresholdScore {
    threshold: &'static str,
    failing: f64,
    default: f64,
    paper: f64,
    majority_class: f64,
}

#[derive(Serialize)]
struct CurvePoint {
    rows: usize,
    rae: Option<f64>,
    meets_latency: f64,
    meets_throughput: f64,
}

impl<'a> Fitted<'a> {
    fn new(folds: &'a [Fold], options: Options, most: usize) -> Self {
        Self(folds.iter().map(|it| (it, fit(options, &it.learned[..it.learned.len().min(most)]))).collect())
    }

    fn each<T>(&self, answer: impl Fn(&Fold, &TopologyModel, &Trial) -> T) -> Vec<(&'a Trial, T)> {
        let trials =
            self.0.iter().flat_map(|(fold, model)| fold.held_out.iter().map(move |it| (*fold, model, it)));
        trials.map(|(fold, model, trial)| (trial, answer(fold, model, trial))).collect()
    }

    fn whole(&self, name: &str, figure: Figure) -> Row {
        Row::of(name, figure, &self.each(|_, model, trial| expected(model, figure, trial)))
    }

    fn learners(&self, figure: Figure) -> Vec<Row> {
        let votes = self.each(|_, model, trial| model.votes(figure, &trial.scenario));
        let row = |name: &str| {
            let own = votes.iter().filter_map(|(trial, all)| {
                Some((*trial, all.iter().find(|it| it.learner == name)?.predicted))
            });
            Row::of(&format!("  {}", name.replace('_', " ")), figure, &Vec::from_iter(own))
        };
        votes[0].1.iter().map(|vote| row(vote.learner)).collect()
    }

    fn intervals(&self, figure: Figure) -> Vec<(f64, Interval)> {
        let all = self.each(|_, model, trial| model.predict(figure, &trial.scenario));
        all.into_iter().filter_map(|(trial, interval)| Some((figure.of(trial), interval?))).collect()
    }

    fn accuracy(&self, threshold: Threshold) -> f64 {
        let said = self.each(|_, model, trial| model.meets(threshold, &trial.scenario));
        share(said.into_iter().map(|(trial, meets)| meets == threshold.is_met(trial)))
    }

    fn point(&self, figure: Figure, most: usize) -> CurvePoint {
        let rows = self.0.iter().map(|(fold, _)| fold.learned.len().min(most)).sum::<usize>() / self.0.len();
        let [meets_latency, meets_throughput] = Threshold::ALL.map(|threshold| self.accuracy(threshold));
        CurvePoint { rows, rae: self.whole("", figure).errors.rae, meets_latency, meets_throughput }
    }
}

impl Row {
    fn of(name: &str, figure: Figure, predicted: &[(&Trial, f64)]) -> Self {
        Self {
            name: name.to_owned(),
            errors: Errors::of(predicted.iter().map(|(trial, value)| (figure.of(trial), *value))),
            between_configurations: between_configurations(figure, predicted).and_then(|it| it.rae),
        }
    }
}

pub fn evaluate(samples: &Samples, seed: u64, plots: Option<&Path>, json: bool) -> Result<(), Exit> {
    let trials = shuffled(samples.trials(), seed);
    let numbers = folds(&trials, seed);
    let part = |fold: usize, is_in: bool| {
        Vec::from_iter(
            trials.iter().zip(&numbers).filter(|it| (*it.1 == fold) == is_in).map(|it| it.0.clone()),
        )
    };
    let all = (0..FOLDS).map(|fold| Fold { learned: part(fold, false), held_out: part(fold, true) });
    let folds = Vec::from_iter(all.filter(|fold| !fold.held_out.is_empty()));
    if folds.len() < 2 {
        let why =
            "the samples are all of one configuration, so nothing can be held out; `profile` adds others";
        return Err(Exit::Usage(why.into()));
    }
    let fitted = |method: MethodName, learns_outliers| {
        Fitted::new(&folds, Options { learns_outliers, ..method.options(seed) }, usize::MAX)
    };
    let (default, paper) = (fitted(Blend, false), fitted(Paper, false));
    let unscreened = [("default", fitted(Blend, true)), ("EDKR", fitted(Paper, true))];
    let figures = Figure::ALL.map(|figure| {
        let mut predictors = Vec::new();
        for ((name, unscreened), method) in unscreened.iter().zip([&default, &paper]) {
            predictors.push(method.whole(name, figure));
            predictors.extend(method.learners(figure));
            predictors.push(unscreened.whole(&format!("{name}, outliers learned"), figure));
        }
        let structural = default.each(|_, model, trial| model.structural(figure, &trial.scenario));
        let line = default.each(|fold, _, trial| straight_line(figure, &fold.learned)(trial.scenario.rate));
        predictors.extend([
            Row::of("structural model", figure, &structural),
            Row::of("straight line", figure, &line),
        ]);
        let values = trials.iter().map(|trial| figure.of(trial));
        FigureScore {
            figure: figure.name(),
            highest_over_lowest: values.clone().fold(0.0, f64::max) / values.fold(f64::MAX, f64::min),
            coverage: share(
                default.intervals(figure).iter().map(|(truth, it)| (it.low..=it.high).contains(truth)),
            ),
            predictors,
        }
    });
    let thresholds = Threshold::ALL.map(|threshold| {
        let failing = share(trials.iter().map(|trial| !threshold.is_met(trial)));
        let (default, paper) = (default.accuracy(threshold), paper.accuracy(threshold));
        ThresholdScore {
            threshold: threshold.name(),
            failing,
            default,
            paper,
            majority_class: failing.max(1.0 - failing),
        }
    });
    let upper_half = miss_on_upper_half(&trials, Blend.options(seed));
    let outliers =
        TopologyModel::fit(Blend.options(seed), &samples.trials()).map(|it| samples.name_outliers(&it.1));

    let (mut curves, mut written) = (Vec::new(), Vec::new());
    if let Some(folder) = plots {
        let sizes = (0..).map(|step| LEAST_TO_LEARN << step).take_while(|size| 2 * size < trials.len());
        for (method, whole) in [(Blend, &default), (Paper, &paper)] {
            let points = sizes
                .clone()
                .map(|it| Fitted::new(&folds, method.options(seed), it).point(samples.target, it));
            curves.push((
                method.name(),
                Vec::from_iter(points.chain([whole.point(samples.target, usize::MAX)])),
            ));
        }
        written = write_plots(folder, samples.target, &curves, &default.intervals(samples.target))?;
    }
    if json {
        let curves =
            serde_json::Map::from_iter(curves.iter().map(|(name, it)| ((*name).to_owned(), json!(it))));
        let all = json!({"seed": seed, "table": samples.account(), "folds": folds.len(), "figures": figures,
            "thresholds": thresholds, "cpu_error_on_upper_half": upper_half, "outliers": outliers,
            "learning_curves": curves, "plots": written});
        to_stdout(&all.to_string());
        return Ok(());
    }
    let mut text =
        format!("{}\nEach configuration is held out once, in {} folds\n", samples.show(), folds.len());
    text.extend(figures.iter().map(FigureScore::show));
    text.extend(thresholds.iter().map(ThresholdScore::show));
    text.extend(upper_half.map(|it| {
        format!(
            "\nTrained on the lower half of the rates, it misses CPU on the upper half by {}",
            percent(it)
        )
    }));
    text.extend(outliers.map(|it| it.show("Outliers")));
    text.extend(written.iter().map(|path| format!("\nWrote {path}")));
    to_stdout(&text);
    Ok(())
}

/// The mean of the relative errors.
fn miss_on_upper_half(trials: &[Trial], options: Options) -> Option<f64> {
    let mut rates = Vec::from_iter(trials.iter().map(|trial| trial.scenario.rate));
    rates.sort_by(f64::total_cmp);
    rates.dedup();
    let (lower, upper): (Vec<_>, Vec<_>) =
        trials.iter().cloned().partition(|it| it.scenario.rate < rates[rates.len() / 2]);
    let model = (lower.len() >= LEAST_TO_LEARN).then(|| fit(options, &lower))?;
    let misses = upper
        .iter()
        .map(|trial| (expected(&model, Figure::Cores, trial) / trial.cores.max(1e-3) - 1.0).abs());
    Some(misses.sum::<f64>() / upper.len() as f64)
}

fn write_plots(
    folder: &Path,
    target: Figure,
    curves: &[(&str, Vec<CurvePoint>)],
    outcomes: &[(f64, Interval)],
) -> Result<Vec<String>, Exit> {
    let lines = curves.iter().map(|(name, points)| {
        (*name, points.iter().map(|it| (it.rows as f64, it.rae.unwrap_or(0.0))).collect())
    });
    let plots = [
        ("learning-curve.svg", plot::learning_curve(target.name(), &Vec::from_iter(lines))),
        ("predicted-against-true.svg", plot::against_true(target.name(), Blend.name(), outcomes)),
    ];
    let paths = plots.map(|(name, svg)| (folder.join(name), svg));
    paths
        .iter()
        .map(|(path, svg)| write_whole(path, svg.as_bytes()).map(|()| path.display().to_string()))
        .collect()
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

impl FigureScore {
    fn show(&self) -> String {
        let mut text = format!("\n{:32}{:>12}{:>8}{:>18}", self.figure, "MAE", "RAE", "RAE at one rate");
        for Row { name, errors, between_configurations } in &self.predictors {
            let [all, between] = [errors.rae, *between_configurations]
                .map(|it| it.map_or("-".into(), |it| format!("{it:.3}")));
            text += &format!("\n  {name:30}{:>12}{all:>8}{between:>18}", rounded(errors.mae, 4));
        }
        text + &format!("\nThe default's 90% intervals cover {}\n", percent(self.coverage))
    }
}

impl ThresholdScore {
    fn show(&self) -> String {
        let [failing, default, paper, majority] =
            [self.failing, self.default, self.paper, self.majority_class].map(percent);
        format!(
            "\nRight about {}, which {failing} fail: default {default}, paper {paper}, majority class {majority}",
            self.threshold
        )
    }
}
