//! Learns whether a threshold is met, with smartcore's entropy tree standing in for C4.5.

use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::tree::decision_tree_classifier::{
    DecisionTreeClassifier, DecisionTreeClassifierParameters, SplitCriterion,
};

use crate::neighbours::Neighbours;

const DEEPEST: u16 = 6;
/// How far from the failures that it has seen the tree is believed.
const REACH: f64 = 0.4;
const WITNESSES: usize = 5;

type Tree = DecisionTreeClassifier<f64, u32, DenseMatrix<f64>, Vec<u32>>;

/// It abstains until it has seen the threshold both met and missed.
#[derive(Default)]
pub(crate) struct Classifier {
    met: Neighbours<bool>,
    tree: Option<Tree>,
}

impl Classifier {
    pub fn learn(&mut self, point: &[f64], met: bool) {
        self.met.insert(point, met);
        let labels = self.met.values();
        if labels.iter().all(|label| *label == met) {
            self.tree = None;
        } else if self.classify(point) != Some(met) {
            // The tree cannot learn one sample, so it is refitted, but only after a mistake.
            let parameters = DecisionTreeClassifierParameters::default()
                .with_criterion(SplitCriterion::Entropy)
                .with_max_depth(DEEPEST);
            let labels: Vec<u32> = labels.iter().map(|label| u32::from(*label)).collect();
            let points = DenseMatrix::new(labels.len(), point.len(), self.met.coordinates().to_vec(), false);
            self.tree = points.and_then(|points| Tree::fit(&points, &labels, parameters)).ok();
        }
    }

    /// A tree that saw one small configuration fail at a high rate may blame the rate, and condemn every
    /// candidate. So a veto also needs several failures close by.
    pub fn vetoes(&self, point: &[f64]) -> bool {
        self.classify(point) == Some(false) && {
            let nearest = self.met.nearest(point, WITNESSES);
            nearest.iter().filter(|(distance, met)| !met && *distance < REACH).count() > WITNESSES / 2
        }
    }

    fn classify(&self, point: &[f64]) -> Option<bool> {
        let tree = self.tree.as_ref()?;
        let row = DenseMatrix::new(1, point.len(), point.to_vec(), false).ok()?;
        Some(tree.predict(&row).ok()? == [1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_abstains_until_it_has_seen_both_classes() {
        let mut classifier = Classifier::default();
        (0..6).for_each(|_| classifier.learn(&[6.0, 0.0], false));
        assert!(!classifier.vetoes(&[6.0, 0.0]));
        (0..6).for_each(|_| classifier.learn(&[3.0, 0.0], true));
        assert!(classifier.vetoes(&[6.0, 0.0]));
        assert!(!classifier.vetoes(&[3.0, 0.0]));
    }

    #[test]
    fn a_candidate_unlike_the_failures_passes() {
        let mut classifier = Classifier::default();
        (0..6).for_each(|_| classifier.learn(&[3.0, 0.0], true));
        (0..6).for_each(|_| classifier.learn(&[6.0, 0.0], false));
        assert_eq!(classifier.classify(&[6.0, 2.5]), Some(false));
        assert!(!classifier.vetoes(&[6.0, 2.5]));
    }
}
