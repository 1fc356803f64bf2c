//! Learns whether a threshold is met: with extra trees, or as in the paper with one entropy tree.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::tree::decision_tree_classifier::{
    DecisionTreeClassifier, DecisionTreeClassifierParameters, SplitCriterion,
};

use super::window::{is_refit_due, lone_group, trim};
use super::{Method, Options, is_usable};
use crate::blend::{Chances, Row};

/// C4.5's default.
const SMALLEST_LEAF: usize = 2;

type Tree = DecisionTreeClassifier<f64, u32, DenseMatrix<f64>, Vec<u32>>;

#[derive(Debug, Serialize, Deserialize)]
enum Fitted {
    Forest(Chances),
    /// The tree is not stored, but grown from its samples when it is first asked.
    Tree(Vec<Row>, #[serde(skip)] OnceLock<Option<Tree>>),
}

/// A prior, such as the predicted latency over its threshold, is best passed as one more feature.
#[derive(Debug, Serialize, Deserialize)]
pub struct ThresholdClassifier {
    options: Options,
    window: Vec<Row>,
    fitted: Option<Fitted>,
    unfitted: usize,
    seen: u64,
}

impl ThresholdClassifier {
    pub fn new(options: Options) -> Self {
        Self { options, window: Vec::new(), fitted: None, unfitted: 0, seen: 0 }
    }

    pub fn fit<'a>(options: Options, examples: impl IntoIterator<Item = (&'a [f64], bool)>) -> Self {
        let mut classifier = Self::new(options);
        examples.into_iter().for_each(|(features, met)| classifier.keep(features, met, None));
        classifier.refit();
        classifier
    }

    /// `group` is as in [`super::Example`]. Features that a [`super::Model`] would refuse are passed over.
    pub fn learn(&mut self, features: &[f64], met: bool, group: Option<u64>) {
        self.keep(features, met, group);
        if is_refit_due(self.window.len() - self.unfitted, 2 * self.unfitted) {
            self.refit();
        }
    }

    /// `None` until it has learned something. The paper's tree only ever says 0 or 1.
    pub fn chance(&self, features: &[f64]) -> Option<f64> {
        match self.fitted.as_ref().filter(|_| self.understands(features))? {
            Fitted::Forest(forest) => Some(forest.predict(features)),
            Fitted::Tree(rows, tree) => {
                // With one class there is no tree.
                let Some(tree) = tree.get_or_init(|| grow(rows)) else { return Some(rows[0].target) };
                let row = DenseMatrix::new(1, features.len(), features.to_vec(), false).ok()?;
                Some(f64::from(tree.predict(&row).ok()?[0]))
            }
        }
    }

    fn understands(&self, features: &[f64]) -> bool {
        (1..usize::from(u16::MAX)).contains(&features.len())
            && features.iter().all(|value| is_usable(*value))
            && self.window.first().is_none_or(|row| row.features.len() == features.len())
    }

    fn keep(&mut self, features: &[f64], met: bool, group: Option<u64>) {
        if self.understands(features) {
            (self.seen, self.unfitted) = (self.seen + 1, self.unfitted + 1);
            let group = group.unwrap_or(lone_group(self.seen));
            self.window.push(Row { features: features.to_vec(), target: f64::from(met), unit: 1.0, group });
        }
    }

    fn refit(&mut self) {
        trim(&mut self.window, self.options.window, |row| row.group);
        self.unfitted = 0;
        self.fitted = (!self.window.is_empty()).then(|| match self.options.method {
            Method::Blend => Fitted::Forest(Chances::fit(&self.window, self.options.seed)),
            Method::Paper => Fitted::Tree(self.window.clone(), OnceLock::new()),
        });
    }
}

fn grow(rows: &[Row]) -> Option<Tree> {
    let values = rows.iter().flat_map(|row| row.features.clone()).collect();
    let points = DenseMatrix::new(rows.len(), rows[0].features.len(), values, false).ok()?;
    let parameters = DecisionTreeClassifierParameters::default()
        .with_criterion(SplitCriterion::Entropy)
        .with_min_samples_leaf(SMALLEST_LEAF);
    Tree::fit(&points, &rows.iter().map(|row| row.target as u32).collect(), parameters).ok()
}
