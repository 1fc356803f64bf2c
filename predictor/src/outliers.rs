//! OrientStream's kNN outlier filter.
//!
//! A mispredicted sample is a warning, and is learned, if most of its neighbours were mispredicted too.
//! Otherwise it is an outlier. A new regime starts as outliers, so they are kept aside, and learned once
//! a few in a row agree.

use crate::learners::Moments;
use crate::neighbours::Neighbours;

const K: usize = 5;
const AGREEING_OUTLIERS: usize = 3;

type Example = (Vec<f64>, f64);

#[derive(Debug)]
pub(crate) struct OutlierFilter {
    /// A steady target has almost no spread, which would make outliers of ordinary noise.
    least_threshold: f64,
    target: Moments,
    mispredicted: Neighbours<bool>,
    set_aside: Vec<Example>,
}

impl OutlierFilter {
    pub fn new(least_threshold: f64) -> Self {
        Self {
            least_threshold,
            target: Moments::default(),
            mispredicted: Neighbours::default(),
            set_aside: Vec::new(),
        }
    }

    /// Returns the examples that may now be learned.
    pub fn admit(&mut self, point: &[f64], target: f64, predicted: f64) -> Vec<Example> {
        let threshold = self.target.variance.sqrt().max(self.least_threshold);
        let mispredicted = (target - predicted).abs() >= threshold;
        let outlier = mispredicted && {
            let nearest = self.mispredicted.nearest(point, K);
            nearest.len() == K && nearest.iter().filter(|(_, wrong)| *wrong).count() <= K / 2
        };
        self.mispredicted.insert(point, mispredicted);
        self.set_aside.retain(|(_, earlier)| mispredicted && (earlier - target).abs() < threshold);
        self.set_aside.push((point.to_vec(), target));
        if outlier && self.set_aside.len() < AGREEING_OUTLIERS {
            return Vec::new();
        }
        self.set_aside.iter().for_each(|(_, target)| self.target.add(*target));
        std::mem::take(&mut self.set_aside)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many examples each of `targets` releases, after a long run of well predicted ones.
    fn admitted(targets: &[f64]) -> Vec<usize> {
        let mut filter = OutlierFilter::new(0.2);
        (0..30).for_each(|_| drop(filter.admit(&[1.0], 0.0, 0.0)));
        targets.iter().map(|target| filter.admit(&[1.0], *target, 0.0).len()).collect()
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
