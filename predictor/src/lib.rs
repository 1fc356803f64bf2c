//! Predicts what each configuration of a topology costs, and whether it keeps the SLO.
//!
//! A structural model answers for any candidate after one sample. EDKR learns how reality differs from
//! it, and two classifiers veto candidates like those that have failed. Nothing here does I/O or reads a
//! clock, and memory and time per sample are bounded.
//!
//! This crate is internal to `orientstream`, and any release may change it.

mod blend;
mod classifier;
mod correction;
mod features;
mod forecast;
pub mod learners;
mod learning;
mod model;
mod neighbours;
mod outliers;
mod prediction;
mod predictor;
mod pressure;
mod search;
mod steadiness;
mod structure;
mod trials;
mod validity;

pub use features::{ClusterLevel, DataLevel, Features, OperatorLevel, PlanLevel};
pub use forecast::{Forecast, Rise};
pub use learning::{Learning, Standing, Surprise};
pub use model::{Example, LARGEST_VALUE, Method, Model, Options, ThresholdClassifier, Verdict, Vote};
pub use prediction::{Interval, Load, Prediction};
pub use predictor::Predictor;
pub use pressure::Pressure;
pub use search::{Candidate, Direction, Goal, Rejection, Search, cover};
pub use structure::{Bottleneck, Capacity, ServiceTimes, Wanted};
pub use trials::{Figure, Need, Scenario, Threshold, TopologyModel, Trial, most_informative};
pub use validity::Fault;
