//! SQL expressions and queries: parsed and typed by DataFusion, and evaluated a block at a time.

mod catalog;
mod compile;
mod constants;
mod hints;
mod interval;
mod panics;
mod parse;
mod projection;
mod query;
mod refusal;
mod spelling;
mod stages;

pub use compile::{Compiled, column, type_of};
pub use parse::{check_syntax, describe_error, parse_expression};
pub use projection::{Evaluated, Projection};
pub use query::{Logical, Syntax};
pub use refusal::Refusal;
pub use spelling::spelled;
pub use stages::{Options, add_stages};
