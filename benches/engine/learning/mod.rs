//! The predictor on public measurements of Storm and Flink, and on a synthetic load.
//! `docs/training.md` says how each figure is measured.

mod accuracy;
mod choice;
mod data;
mod python_shuffle;
mod robustness;

pub use accuracy::{flink, storm};
pub use choice::choice;
pub use robustness::{drift, outliers};
