//! The predictor on public measurements of Storm and Flink, and on a synthetic load.
//! `docs/training.md` says how each figure is measured.

mod accuracy;
mod choice;
mod data;
mod python_shuffle;
mod robustness;
#[path = "../../../predictor/src/model/synthetic.rs"]
mod synthetic;

pub use accuracy::{flink, storm};
pub use choice::choice;
use orientstream_predictor::Example;
pub use robustness::{drift, outliers};
