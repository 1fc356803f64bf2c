//! `evaluate` on a topology's samples: every method beside the others, with whole configurations held out.

use std::collections::BTreeMap;
use std::path::Path;

use orientstream_predictor::{Figure, Options, Threshold, TopologyModel, Trial};
use serde::Serialize;
use serde_json::json;

use super::Samples;
use super::curves::{Curve, write_plots};
use super::fitted::{Fitted, Fold, LEAST_TO_LEARN, Row};
use super::scores::{FOLDS, expected, fit, folds, shuffled, straight_line};
use crate::exit::Exit;
use crate::log::to_stdout;
use crate::offline::dataset::MethodName::{self, Blend, Paper};
use crate::offline::holdout::share;
use crate::offline::numbers::rounded;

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
        curves = [Blend, Paper].map(|method| Curve::of(method, &folds, samples.target, seed)).into();
        written = write_plots(folder, samples.target, &curves, &default.intervals(samples.target))?;
    }
    if json {
        let curves = BTreeMap::from_iter(curves.iter().map(|it| (it.method.name(), &it.points)));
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
    text += &match upper_half.map(percent) {
        Some(miss) => {
            format!("\nTrained on the lower half of the rates, it misses CPU on the upper half by {miss}")
        }
        None => format!(
            "\nIts error at higher rates is unknown, as the lower half has under {LEAST_TO_LEARN} samples"
        ),
    };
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
