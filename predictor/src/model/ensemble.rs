//! Keeps a blend up to date with a stream of samples.
//!
//! The blend is refitted now and then, and new samples correct the predictions near them in between. After
//! a change of regime the old blend stays on as a prior, so only the difference has to be learned.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::drift::{Drift, fixed_addition, samples_since_change};
use super::screening::fit_screened;
use super::window::{is_refit_due, lone_group, trim};
use super::{Example, LARGEST_VALUE, Options, Verdict, Vote};
use crate::Interval;
use crate::blend::statistics::nearest;
use crate::blend::{Blend, Estimate, Miss, Row, TargetScale, WITNESSES};

const MOST_RECENT: usize = 48;
/// With fewer samples the intervals are too rough to call a sample faulty, or a regime changed.
const LEAST_TO_JUDGE: usize = 8;
/// How many samples a refit is put off by while the regime may be changing.
const LONGEST_WAIT: usize = 16;
/// A new regime stands alone once it has as many samples as the old one had, or this many.
const ENOUGH_ALONE: usize = 400;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Recent {
    row: Row,
    miss: Miss,
    is_learned: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ensemble {
    options: Options,
    /// Oldest first. Each target is the ratio to its prior, if it has one.
    window: Vec<Row>,
    blend: Option<Blend>,
    /// With the fixed amount that the new regime seems to have added to it.
    former_regime: Option<(Blend, f64)>,
    /// The points learned since the last fit, each with the blend's error there.
    unfitted: Vec<(Vec<f64>, f64)>,
    /// Latest first, outliers included.
    recent: VecDeque<Recent>,
    drift: Drift,
    seen: u64,
    pub regime_changes: u64,
}

/// From a sample's target to what the blend learns: `(target + shift) / unit`, less `offset`.
#[derive(Clone, Copy)]
struct Rebasing {
    shift: f64,
    unit: f64,
    offset: f64,
}

impl Rebasing {
    const NONE: Self = Self { shift: 0.0, unit: 1.0, offset: 0.0 };

    fn apply(self, target: f64) -> f64 {
        ((target + self.shift) / self.unit - self.offset).clamp(-LARGEST_VALUE, LARGEST_VALUE)
    }

    fn undo(self, learned: f64) -> f64 {
        let target = (learned + self.offset) * self.unit - self.shift;
        if learned >= 0.0 && self.offset == 0.0 { target.max(0.0) } else { target }
    }
}

impl Ensemble {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            window: Vec::new(),
            blend: None,
            former_regime: None,
            unfitted: Vec::new(),
            recent: VecDeque::new(),
            drift: Drift::default(),
            seen: 0,
            regime_changes: 0,
        }
    }

    /// A prior is also one more feature, as the ratio to it may depend on its size.
    fn by_prior(&self, features: &[f64], prior: Option<f64>) -> (Vec<f64>, Rebasing) {
        let shift = self.options.negligible.max(f64::MIN_POSITIVE);
        let rebasing =
            prior.map_or(Rebasing::NONE, |prior| Rebasing { shift, unit: prior + shift, offset: 0.0 });
        (features.iter().copied().chain(prior).collect(), rebasing)
    }

    fn by_former_regime(&self, features: &[f64]) -> (Vec<f64>, Rebasing) {
        let Some((former, added)) = &self.former_regime else { return (features.to_vec(), Rebasing::NONE) };
        let level = former.estimate(&former.point(features)).level;
        let rebasing = match former.scale {
            TargetScale::Relative { shift } => Rebasing { shift, unit: level.exp() + added, offset: 0.0 },
            // Kept negative, so that the difference is not taken for a figure to learn the logarithm of.
            TargetScale::Absolute { middle, unit } => Rebasing { shift: -middle, unit, offset: level + 1e3 },
        };
        (features.iter().copied().chain([level]).collect(), rebasing)
    }

    fn row(&mut self, example: &Example) -> Row {
        self.seen += 1;
        let (features, rebasing) = self.by_prior(&example.features, example.prior);
        let group = example.group.unwrap_or(lone_group(self.seen));
        Row { features, target: rebasing.apply(example.target), unit: rebasing.unit, group }
    }

    fn rebased(&self, row: &Row) -> Row {
        let (features, rebasing) = self.by_former_regime(&row.features);
        Row { features, target: rebasing.apply(row.target), unit: row.unit * rebasing.unit, group: row.group }
    }

    pub fn fit(&mut self, examples: &[&Example]) -> Vec<Verdict> {
        let rows: Vec<Row> = examples.iter().map(|example| self.row(example)).collect();
        let (blend, verdicts) = fit_screened(&rows, self.options.seed, self.options.learns_outliers);
        let is_kept = |verdict: &Verdict| self.options.learns_outliers || *verdict != Verdict::Outlier;
        self.window =
            rows.into_iter().zip(&verdicts).filter(|(_, it)| is_kept(it)).map(|(row, _)| row).collect();
        trim(&mut self.window, self.options.window, |row| row.group);
        self.blend = Some(blend);
        verdicts
    }

    pub fn learn(&mut self, example: &Example) -> Verdict {
        let row = self.row(example);
        let Some(blend) = self.blend.as_ref().filter(|blend| blend.size >= LEAST_TO_JUDGE) else {
            self.window.push(row);
            self.refit();
            return Verdict::Normal;
        };
        let rebased = self.rebased(&row);
        let point = blend.point(&rebased.features);
        let estimate = blend.estimate(&point);
        let error = blend.scale.level(rebased.target) - estimate.level;
        let miss = Miss { error: error - self.correction(blend, &point), margin: estimate.margin };
        let witnesses =
            if miss.is_suspect(blend.size) { self.recent_near(blend, &point) } else { Vec::new() };
        let verdict = match miss.verdict(blend.size, witnesses.iter().map(|at| &self.recent[*at].miss)) {
            Verdict::Outlier if estimate.is_remote => Verdict::Warning,
            verdict => verdict,
        };

        // Copies of a configuration that was never fitted all miss alike, with no change of regime.
        let fitted = &self.window[..self.window.len().saturating_sub(self.unfitted.len())];
        let is_copy = self.recent.front().is_some_and(|last| last.row.group == row.group)
            && fitted.iter().all(|it| it.group != row.group);
        let change = self.drift.observe(miss, !estimate.is_remote && !is_copy);

        if verdict == Verdict::Warning {
            for at in witnesses {
                let witness = &mut self.recent[at];
                if miss.is_shared_by(&witness.miss) && !std::mem::replace(&mut witness.is_learned, true) {
                    self.window.push(witness.row.clone());
                    self.unfitted.push((point.clone(), error));
                }
            }
        }
        let is_learned = verdict != Verdict::Outlier || self.options.learns_outliers;
        if is_learned {
            self.window.push(row.clone());
            self.unfitted.push((point, error));
        }
        self.recent.push_front(Recent { row, miss, is_learned });
        self.recent.truncate(MOST_RECENT);
        // A fit to both regimes would widen the margins, and so hide the change that is being weighed.
        let new = self.unfitted.len().saturating_sub(if self.drift.is_rising() { LONGEST_WAIT } else { 0 });
        match change {
            Some(age) => self.begin_regime(age),
            None if is_refit_due(self.fitted_size(), new) => self.refit(),
            None => {}
        }
        verdict
    }

    fn fitted_size(&self) -> usize {
        self.blend.as_ref().map_or(0, |blend| blend.size.min(self.options.window))
    }

    fn recent_near(&self, blend: &Blend, point: &[f64]) -> Vec<usize> {
        let distance = |it: &Recent| blend.distance(point, &blend.point(&self.rebased(&it.row).features));
        let found = nearest(self.recent.iter().map(distance).zip(0..), WITNESSES);
        found.into_iter().map(|(_, at)| at).collect()
    }

    fn begin_regime(&mut self, age: usize) {
        self.recent.truncate(age);
        self.recent.truncate(samples_since_change(&Vec::from_iter(self.recent.iter().map(|it| it.miss))));
        self.window = self.recent.drain(..).rev().map(|it| it.row).collect();
        // A blend that itself leans on a former regime cannot serve as one.
        let ended = self.blend.take();
        self.former_regime = self.former_regime.take().or(ended.map(|blend| (blend, 0.0)));
        self.regime_changes += 1;
        self.refit();
    }

    fn refit(&mut self) {
        trim(&mut self.window, self.options.window, |row| row.group);
        let enough = ENOUGH_ALONE.min(self.options.window);
        if self.former_regime.as_ref().is_some_and(|(former, _)| self.window.len() >= former.size.min(enough))
        {
            (self.former_regime, self.blend) = (None, None);
        }
        if let Some((former, added)) = &mut self.former_regime
            && matches!(former.scale, TargetScale::Relative { .. })
        {
            let levels = self.window.iter().map(|row| {
                (former.estimate(&former.point(&row.features)).level, former.scale.level(row.target))
            });
            *added = fixed_addition(&Vec::from_iter(levels));
        }
        let rows: Vec<Row> = self.window.iter().map(|row| self.rebased(row)).collect();
        // Kernels of a few samples are cheap to tune afresh, and a poor start for later ones.
        let earlier = self.blend.as_ref().filter(|earlier| earlier.size >= 64);
        let (blend, _) = Blend::fit(&rows, self.options.seed.wrapping_add(self.seen), earlier);
        self.blend = Some(blend);
        self.unfitted.clear();
    }

    fn correction(&self, blend: &Blend, point: &[f64]) -> f64 {
        let (mut weight, mut sum) = (1.0, 0.0);
        for (other, error) in &self.unfitted {
            let say = (-4.0 * blend.distance(point, other).powi(2)).exp();
            weight += say;
            sum += say * error;
        }
        sum / weight
    }

    /// The blend, the point to ask it about, and what turns a level of its answer into a target.
    fn question(
        &self,
        features: &[f64],
        prior: Option<f64>,
    ) -> Option<(&Blend, Vec<f64>, impl Fn(f64) -> f64)> {
        let blend = self.blend.as_ref()?;
        let (features, by_prior) = self.by_prior(features, prior);
        let (features, by_regime) = self.by_former_regime(&features);
        let point = blend.point(&features);
        let correction = self.correction(blend, &point);
        Some((blend, point, move |level| {
            by_prior.undo(by_regime.undo(blend.scale.target(level + correction)))
        }))
    }

    pub fn predict(&self, features: &[f64], prior: Option<f64>) -> Option<Interval> {
        let (blend, point, target) = self.question(features, prior)?;
        let Estimate { level, margin, .. } = blend.estimate(&point);
        Some(Interval { low: target(level - margin), expected: target(level), high: target(level + margin) })
    }

    pub fn votes(&self, features: &[f64], prior: Option<f64>) -> Vec<Vote> {
        let Some((blend, point, target)) = self.question(features, prior) else { return Vec::new() };
        blend.votes(&point).map(|vote| Vote { predicted: target(vote.predicted), ..vote }).collect()
    }
}
