//! Page's cumulative sums, which notice errors that stay too high, too low or too large.

use serde::{Deserialize, Serialize};

use crate::blend::Miss;
use crate::blend::statistics::quantile;

/// Errors are counted in margins, and capped so that no few samples can raise the alarm alone.
const LARGEST_STEP: f64 = 1.2;
const ALARM: f64 = 5.0;
/// What is forgiven of each signed error, and of each error's size.
const USUAL_BIAS: f64 = 0.55;
const USUAL_SIZE: f64 = 1.1;
/// As a level. Where the model is nearly exact, a change smaller than this is not worth a new start.
const LEAST_MARGIN: f64 = 0.02;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Drift {
    /// For errors upwards, downwards and either way: the sum, and for how many samples it has been rising.
    sums: [(f64, usize); 3],
}

impl Miss {
    fn in_margins(&self) -> f64 {
        self.error / self.margin.max(LEAST_MARGIN)
    }
}

impl Drift {
    pub fn is_rising(&self) -> bool {
        self.sums.iter().any(|(sum, _)| *sum > 1.0)
    }

    /// After a change, how many of the latest samples may belong to the new regime. A sample that is no
    /// evidence is counted among them, but adds nothing.
    pub fn observe(&mut self, miss: Miss, is_evidence: bool) -> Option<usize> {
        let error = miss.in_margins();
        let steps = [error - USUAL_BIAS, -error - USUAL_BIAS, error.abs() - USUAL_SIZE];
        for ((sum, age), step) in self.sums.iter_mut().zip(steps) {
            if is_evidence {
                *sum = (*sum + step.min(LARGEST_STEP)).max(0.0);
            }
            *age = if *sum > 0.0 { *age + 1 } else { 0 };
        }
        let age = self.sums.iter().filter(|(sum, _)| *sum > ALARM).map(|(_, age)| *age).min()?;
        *self = Self::default();
        Some(age)
    }
}

/// A sum may have begun to rise by chance, a little before the change. So of the `misses` since then, latest
/// first, this keeps the run whose errors are most like the latest in size, and least like none.
pub(super) fn samples_since_change(misses: &[Miss]) -> usize {
    let latest = quantile(misses.iter().take(5).map(|miss| miss.error.abs()).collect(), 0.5);
    let (mut likeness, mut best) = (0.0, (f64::MIN, misses.len()));
    for (older, miss) in misses.iter().enumerate() {
        likeness += miss.error.abs() - (miss.error.abs() - latest).abs();
        if older >= 3 && likeness > best.0 {
            best = (likeness, older + 1);
        }
    }
    best.1
}

/// From pairs of an old regime's prediction and a new one's target, as logarithms: what must be added to the
/// predictions for the targets to be one multiple of them. A new fixed cost is hard to learn as a ratio.
pub(super) fn fixed_addition(pairs: &[(f64, f64)]) -> f64 {
    let scatter = |added: f64| {
        let ratios = Vec::from_iter(pairs.iter().map(|(old, new)| new - (old.exp() + added).ln()));
        let middle = quantile(ratios.clone(), 0.5);
        ratios.iter().map(|ratio| (ratio - middle).abs()).sum::<f64>()
    };
    let usual = quantile(pairs.iter().map(|(old, _)| old.exp()).collect(), 0.5);
    let tried = (-24..12).map(|step| usual * (f64::from(step) / 4.0).exp2()).map(|it| (scatter(it), it));
    // Noise alone lets some addition do a little better than none.
    let convincing = tried.filter(|(own, _)| *own < 0.75 * scatter(0.0));
    convincing.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, added)| added)
}
