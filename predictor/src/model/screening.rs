//! Tells faulty samples from those that the model is wrong about.
//!
//! The paper's rule stands: a miss that its neighbours share is a warning, and a lone one an outlier. But
//! what counts as a miss is set by the prediction's own interval, and not by the target's spread.

use super::Verdict;
use crate::blend::statistics::{nearest, quantile};
use crate::blend::{Blend, Miss, Row, TargetScale, WITNESSES};

/// As a level: a factor of 1.65. Smaller errors do little harm, however sure the model was.
const LEAST_ERROR: f64 = 0.5;
/// How many times the interval's margin an error must be.
const MARGINS: f64 = 1.8;
/// With this many samples it must be twice that. Among few, a lone extreme is more often the only sample
/// of a real effect than a fault, and costs more to lose.
const FEW: f64 = 100.0;
/// Faults widen the intervals around them, so a first fit suspects more readily.
const MARGINS_TO_SUSPECT: f64 = 1.3;
/// A target this many times the usual high ones is a fault, however few the samples.
const ABSURD: f64 = 1e9;

fn leniency(samples: usize) -> f64 {
    1.0 + (FEW / samples as f64).powf(1.3)
}

impl Miss {
    fn exceeds(&self, margins: f64) -> bool {
        self.error.abs() > LEAST_ERROR.max(margins * self.margin)
    }

    fn is_gross(&self, samples: usize) -> bool {
        self.exceeds(MARGINS * leniency(samples))
    }

    /// In a stream this is enough to keep a sample aside, since later ones can still clear it.
    pub(super) fn is_suspect(&self, samples: usize) -> bool {
        self.exceeds(MARGINS_TO_SUSPECT * leniency(samples))
    }

    pub(super) fn is_shared_by(&self, other: &Self) -> bool {
        other.error / self.error > 0.5
    }

    pub(super) fn verdict<'a>(&self, samples: usize, neighbours: impl Iterator<Item = &'a Self>) -> Verdict {
        match self.is_suspect(samples) {
            false => Verdict::Normal,
            true if self.is_shared_by_most(neighbours) => Verdict::Warning,
            true => Verdict::Outlier,
        }
    }

    fn is_shared_by_most<'a>(&self, neighbours: impl Iterator<Item = &'a Self>) -> bool {
        neighbours.filter(|other| self.is_shared_by(other)).count() > WITNESSES / 2
    }
}

/// Fits `rows`, and again without the outliers among them, unless they are to be `kept`.
pub(super) fn fit_screened(rows: &[Row], seed: u64, kept: bool) -> (Blend, Vec<Verdict>) {
    let (first, misses) = Blend::fit(rows, seed, None);
    let points: Vec<Vec<f64>> = rows.iter().map(|row| first.point(&row.features)).collect();
    let usual = quantile(rows.iter().map(|row| row.target.abs()).collect(), 0.8);
    let is_impossible = |row: &Row| {
        (row.target < 0.0 && matches!(first.scale, TargetScale::Relative { .. }))
            || (usual > 0.0 && row.target.abs() > ABSURD * usual)
    };
    let mut verdicts = Vec::from_iter(misses.iter().enumerate().map(|(row, miss)| {
        if is_impossible(&rows[row]) {
            return Verdict::Outlier;
        }
        if !miss.exceeds(MARGINS_TO_SUSPECT) {
            return Verdict::Normal;
        }
        let others = (0..rows.len()).filter(|other| *other != row);
        let found =
            nearest(others.map(|other| (first.distance(&points[row], &points[other]), other)), WITNESSES);
        match miss.is_shared_by_most(found.iter().map(|(_, other)| &misses[*other])) {
            true => Verdict::Warning,
            false => Verdict::Outlier,
        }
    }));
    let without_outliers = |verdicts: &[Verdict], earlier: &Blend| {
        let sound = rows.iter().zip(verdicts).filter(|(_, verdict)| **verdict != Verdict::Outlier);
        Blend::fit(&Vec::from_iter(sound.map(|(row, _)| row.clone())), seed, Some(earlier)).0
    };
    if !verdicts.contains(&Verdict::Outlier) {
        return (first, verdicts);
    }
    let (clean, mut any_cleared) = (without_outliers(&verdicts, &first), false);
    for (row, verdict) in rows.iter().zip(&mut verdicts).filter(|(_, it)| **it == Verdict::Outlier) {
        let estimate = clean.estimate(&clean.point(&row.features));
        let miss = Miss { error: clean.scale.level(row.target) - estimate.level, margin: estimate.margin };
        if !is_impossible(row) && (estimate.is_remote || !miss.is_gross(rows.len())) {
            (*verdict, any_cleared) = (Verdict::Normal, true);
        }
    }
    let blend = match () {
        () if kept || !verdicts.contains(&Verdict::Outlier) => first,
        () if any_cleared => without_outliers(&verdicts, &clean),
        () => clean,
    };
    (blend, verdicts)
}

#[cfg(test)]
mod tests {
    use crate::{Example, Model, Options, Verdict};

    #[test]
    fn a_lone_impossible_target_is_an_outlier_among_few_rows() {
        for fault in [-1.0, 1e90] {
            let target = |row: u32| if row == 4 { fault } else { 1.5_f64.powi(row as i32) };
            let example = |row| Example {
                features: vec![f64::from(row)],
                prior: None,
                target: target(row),
                group: None,
            };
            let (model, verdicts) = Model::fit(Options::default(), &Vec::from_iter((0..15).map(example)));
            assert_eq!(Vec::from_iter((0..15).filter(|row| verdicts[*row] == Verdict::Outlier)), [4]);
            assert!((model.predict(&[7.0], None).unwrap().expected / target(7) - 1.0).abs() < 0.3);
        }
    }
}
