//! What is asked of the predictor, and what it answers. Every figure is finite.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The input to predict for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    /// Records a second, over all spouts.
    pub rate: f64,
    /// The input has no pace of its own, so it is read as fast as the configuration allows.
    pub bulk: bool,
}

/// An estimate, and the range that nine outcomes in ten should fall in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Interval {
    pub low: f64,
    pub expected: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prediction {
    pub load: Load,
    pub cores: Interval,
    pub memory_bytes: Interval,
    /// p99, once any backlog has drained.
    pub latency_seconds: Interval,
    /// The part of the latency that more executors or threads could remove.
    pub queueing_seconds: f64,
    /// Capacity in source records a second, however many arrive.
    pub throughput: Interval,
    /// The costs were measured under a tenth of the capacity, which may therefore be far higher.
    #[serde(default)]
    pub is_rough: bool,
    /// The weighted share of the limits, on the topology's cost basis.
    pub cost: Interval,
}
