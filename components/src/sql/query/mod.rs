//! From the text of a query to DataFusion's logical plans.

mod names;
mod provider;
mod syntax;
mod tokens;
mod unsupported;
mod window_table;

pub use names::Spellings;
pub use provider::{Logical, Scanned};
pub use syntax::{Source, Syntax};
pub use window_table::{WindowKind, WindowTable};
