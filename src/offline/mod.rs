//! Models of any table of settings and measurements, and in `own` those of a topology's samples.

mod columns;
mod dataset;
mod evaluate;
mod holdout;
mod model_file;
mod numbers;
mod own;
mod plot;
mod predict;
mod table;
mod train;

pub use evaluate::{EvaluateArguments, evaluate};
pub use own::{ModelsCommand, Opened, SamplesCommand, StoreArguments, models, samples};
pub use predict::{PredictArguments, predict};
pub use train::{TrainArguments, train};
