//! The offline commands on a topology's own samples.

mod csv;
mod curves;
mod evaluate;
mod fitted;
mod models;
mod predict;
mod samples;
mod scores;
mod source;
mod train;

pub use csv::is_ours;
pub use evaluate::evaluate;
pub use models::{ModelsCommand, models};
pub use predict::{Question, answer, predict_table};
pub use samples::{SamplesCommand, samples};
pub use source::{Opened, Samples, Since, StoreArguments};
pub use train::train;
