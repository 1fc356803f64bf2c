//! Learns one figure from any features, all at once or a sample at a time, in bounded memory.
//!
//! A model's serialised form holds all of its state, so a restored one goes on exactly as the original would.

#[cfg(test)]
mod checks;
mod classifier;
mod drift;
mod ensemble;
mod paper;
mod screening;
#[cfg(test)]
mod synthetic;
mod window;

use serde::{Deserialize, Serialize};

use crate::Interval;
pub use classifier::ThresholdClassifier;
use ensemble::Ensemble;
use paper::Paper;

/// Sums of squares of anything smaller stay finite.
pub const LARGEST_VALUE: f64 = 1e100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Gaussian processes and forests, with drift followed.
    #[default]
    Blend,
    /// OrientStream's four learners and EDKR, as published. It makes no use of priors or groups.
    Paper,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    pub method: Method,
    pub seed: u64,
    /// The most samples that are kept to refit on.
    pub window: usize,
    pub learns_outliers: bool,
    /// Added to a target and to its prior before they are divided, so that a prior near zero does no harm.
    pub negligible: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { method: Method::Blend, seed: 0, window: 512, learns_outliers: false, negligible: 1e-9 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Example {
    pub features: Vec<f64>,
    /// Another model's prediction, which must not be negative. The ratio to it is then what is learned.
    /// A model's examples all have one, or none do.
    pub prior: Option<f64>,
    pub target: f64,
    /// Near copies, such as the samples of one configuration, share a group and are held out together.
    pub group: Option<u64>,
}

impl Example {
    pub fn new(features: Vec<f64>, target: f64) -> Self {
        Self { features, prior: None, target, group: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Normal,
    /// Mispredicted, but so are its neighbours, so it is learned.
    Warning,
    /// Mispredicted alone. It is kept aside, and learned only if later samples agree with it.
    Outlier,
    /// It has a value that is not finite or is past [`LARGEST_VALUE`], or other inputs than the first had.
    Unusable,
}

/// One learner's part in a prediction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vote {
    pub learner: &'static str,
    pub weight: f64,
    pub predicted: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Learner {
    Blend(Box<Ensemble>),
    Paper(Box<Paper>),
}

/// ```
/// use orientstream_predictor::{Example, Model, Options};
///
/// let mut model = Model::new(Options::default());
/// for rate in (1..=20).map(f64::from) {
///     model.learn(&Example::new(vec![rate], 3.0 * rate));
/// }
/// let predicted = model.predict(&[10.5], None).unwrap();
/// assert!(predicted.low < 31.5 && 31.5 < predicted.high);
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    learner: Learner,
    /// How many features there are, and whether there is a prior.
    shape: Option<(usize, bool)>,
}

fn is_usable(value: f64) -> bool {
    value.abs() <= LARGEST_VALUE
}

impl Model {
    pub fn new(options: Options) -> Self {
        let learner = match options.method {
            Method::Blend => Learner::Blend(Box::new(Ensemble::new(options))),
            Method::Paper => Learner::Paper(Box::new(Paper::new(options))),
        };
        Self { learner, shape: None }
    }

    /// Learns examples that are all of one regime, finds the outliers among them, and learns again without
    /// those. Time and memory grow with their number, so pass a sample of a large set.
    pub fn fit(options: Options, examples: &[Example]) -> (Self, Vec<Verdict>) {
        let mut model = Self::new(options);
        let usable: Vec<usize> = (0..examples.len()).filter(|row| model.accepts(&examples[*row])).collect();
        let mut verdicts = vec![Verdict::Unusable; examples.len()];
        let chosen: Vec<&Example> = usable.iter().map(|row| &examples[*row]).collect();
        let found = match &mut model.learner {
            _ if chosen.is_empty() => Vec::new(),
            Learner::Blend(ensemble) => ensemble.fit(&chosen),
            Learner::Paper(paper) => paper.fit(&chosen),
        };
        usable.into_iter().zip(found).for_each(|(row, verdict)| verdicts[row] = verdict);
        (model, verdicts)
    }

    /// The verdict rests on what was predicted before.
    pub fn learn(&mut self, example: &Example) -> Verdict {
        if !self.accepts(example) {
            return Verdict::Unusable;
        }
        match &mut self.learner {
            Learner::Blend(ensemble) => ensemble.learn(example),
            Learner::Paper(paper) => paper.learn(example),
        }
    }

    /// `None` until something is learned, and for inputs that would be [`Verdict::Unusable`].
    pub fn predict(&self, features: &[f64], prior: Option<f64>) -> Option<Interval> {
        match &self.learner {
            _ if !self.understands(features, prior) => None,
            Learner::Blend(ensemble) => ensemble.predict(features, prior),
            Learner::Paper(paper) => paper.predict(features),
        }
    }

    /// Empty where [`Self::predict`] gives nothing.
    pub fn votes(&self, features: &[f64], prior: Option<f64>) -> Vec<Vote> {
        match &self.learner {
            _ if self.shape.is_none() || !self.understands(features, prior) => Vec::new(),
            Learner::Blend(ensemble) => ensemble.votes(features, prior),
            Learner::Paper(paper) => paper.votes(features),
        }
    }

    /// How often the relation between the features and the target was found to have changed.
    pub fn regime_changes(&self) -> u64 {
        match &self.learner {
            Learner::Blend(ensemble) => ensemble.regime_changes,
            Learner::Paper(_) => 0,
        }
    }

    fn understands(&self, features: &[f64], prior: Option<f64>) -> bool {
        (1..usize::from(u16::MAX) - 3).contains(&features.len())
            && features.iter().all(|value| is_usable(*value))
            && prior.is_none_or(|prior| prior >= 0.0 && is_usable(prior))
            && self.shape.is_none_or(|shape| shape == (features.len(), prior.is_some()))
    }

    fn accepts(&mut self, Example { features, prior, target, .. }: &Example) -> bool {
        let accepted = is_usable(*target) && self.understands(features, *prior);
        if accepted {
            self.shape = Some((features.len(), prior.is_some()));
        }
        accepted
    }
}
