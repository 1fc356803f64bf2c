//! SQL expressions: parsed and typed by DataFusion, and evaluated a block at a time.

mod catalog;
mod compile;
mod panics;
mod parse;
mod projection;

pub use compile::{Compiled, column, type_of};
pub use parse::{describe_error, parse_expression};
pub use projection::{Evaluated, Projection};
