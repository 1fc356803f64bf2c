//! How the learners behind each predicted figure are doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Learning {
    /// `cores`, `memory_bytes`, `latency_seconds` or `throughput`.
    pub figure: String,
    /// Empty until there is an error to measure.
    pub learners: Vec<Standing>,
    /// Since the report before.
    pub surprises: Vec<Surprise>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub learner: String,
    /// The weights add up to 1.
    pub weight: f64,
    /// Its recent absolute error, over that of always predicting the mean.
    pub error: f64,
}

/// A measurement that was far from its prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Surprise {
    /// An outlier is set aside. Otherwise it is a warning: similar samples were mispredicted too, so it is learned.
    pub is_outlier: bool,
    pub measured: f64,
    pub expected: f64,
}
