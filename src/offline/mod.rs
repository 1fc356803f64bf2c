//! `train`, `predict` and `evaluate`: models of any table of settings and measurements.

mod columns;
mod dataset;
mod evaluate;
mod holdout;
mod model_file;
mod numbers;
mod plot;
mod predict;
mod table;
mod train;

pub use evaluate::{EvaluateArguments, evaluate};
pub use predict::{PredictArguments, predict};
pub use train::{TrainArguments, train};
