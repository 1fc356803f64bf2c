//! Values that each row gets from the rows of its key that came before it.
//!
//! One stage computes them in the order in which rows reach it. For event time, a stage before it holds
//! rows until the watermark has passed them, and releases them sorted.

mod frames;
mod group;
mod plan;
mod preceding;
mod saving;
mod sorter;

pub use plan::{Call, Frame, Over};
