//! OrientStream's kNN outlier filter.
//!
//! A mispredicted sample is a warning, and is learned, if most of its neighbours were mispredicted too.
//! Otherwise it is an outlier. A new regime starts as outliers, so they are kept aside, and learned once
//! a few in a row agree.

use serde::{Deserialize, Serialize};

use crate::Verdict;
use crate::learners::{Horizon, Moments};
use crate::neighbours::Neighbours;

const K: usize = 5;
const AGREEING_OUTLIERS: usize = 3;

/// `T` is whatever the caller needs in order to learn a sample later.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutlierFilter<T> {
    /// A steady target has almost no spread, which would make outliers of ordinary noise.
    least_threshold: f64,
    target: Moments,
    mispredicted: Neighbours<bool>,
    set_aside: Vec<(T, f64)>,
    horizon: Horizon,
}

impl<T> OutlierFilter<T> {
    pub fn new(least_threshold: f64, horizon: Horizon) -> Self {
        Self {
            least_threshold,
            target: Moments::default(),
            mispredicted: Neighbours::within(horizon),
            set_aside: Vec::new(),
            horizon,
        }
    }

    /// Also returns the samples that may now be learned.
    pub fn admit(
        &mut self,
        sample: T,
        point: &[f64],
        target: f64,
        predicted: f64,
    ) -> (Verdict, Vec<(T, f64)>) {
        let threshold = self.target.variance.sqrt().max(self.least_threshold);
        let mispredicted = (target - predicted).abs() >= threshold;
        let outlier = mispredicted && {
            let nearest = self.mispredicted.nearest(point, K);
            nearest.len() == K && nearest.iter().filter(|(_, wrong)| *wrong).count() <= K / 2
        };
        self.mispredicted.insert(point, mispredicted);
        self.set_aside.retain(|(_, earlier)| mispredicted && (earlier - target).abs() < threshold);
        self.set_aside.push((sample, target));
        if outlier && self.set_aside.len() < AGREEING_OUTLIERS {
            return (Verdict::Outlier, Vec::new());
        }
        self.set_aside.iter().for_each(|(_, target)| self.target.add_within(*target, self.horizon));
        (if mispredicted { Verdict::Warning } else { Verdict::Normal }, std::mem::take(&mut self.set_aside))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many examples each of `targets` releases, after a long run of well predicted ones.
    fn admitted(targets: &[f64]) -> Vec<usize> {
        let mut filter = OutlierFilter::new(0.2, Horizon::Recent);
        (0..30).for_each(|_| drop(filter.admit((), &[1.0], 0.0, 0.0)));
        targets.iter().map(|target| filter.admit((), &[1.0], *target, 0.0).1.len()).collect()
    }

    #[test]
    fn a_lone_spike_is_never_learned() {
        assert_eq!(admitted(&[0.1, 3.0, 0.0, -3.0, 0.0]), [1, 0, 1, 0, 1]);
    }

    #[test]
    fn a_new_regime_is_learned_from_its_first_sample() {
        assert_eq!(admitted(&[1.0, 1.1, 1.0]), [0, 0, 3]);
    }

    #[test]
    fn errors_where_the_model_is_usually_wrong_are_learned() {
        let released = admitted(&[2.0, -2.0, 4.0, -4.0, 6.0, -6.0, 8.0, -8.0]);
        assert_eq!((released[0], released[7]), (0, 1));
    }
}
