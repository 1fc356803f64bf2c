//! OrientStream's four incremental learners, and EDKR, which combines them.

#[cfg(test)]
mod checks;
mod edkr;
mod hoeffding_tree;
mod horizon;
mod ibk;
mod moments;
mod naive_bayes;
mod oza_bag;

pub use edkr::Edkr;
pub use hoeffding_tree::HoeffdingTree;
pub(crate) use horizon::Horizon;
pub use ibk::Ibk;
pub(crate) use moments::Moments;
pub use naive_bayes::NaiveBayes;
pub use oza_bag::OzaBag;

/// Learns a number from features, a sample at a time, in bounded memory.
///
/// Features and targets must be finite, and every call must pass the same number of features.
pub trait Regressor: Send {
    fn learn_one(&mut self, features: &[f64], target: f64);

    /// `None` until it has learned something.
    fn predict_one(&self, features: &[f64]) -> Option<f64>;
}
