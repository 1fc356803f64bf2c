//! Aggregates by key.
//!
//! Each SQL aggregate is lowered to a few *folds* and an expression over their results: `avg(x)` is
//! `sum(x) / count(x)`. A fold's result can be folded again, which is how blocks are combined before the
//! shuffle.

mod accumulators;
mod combiner;
mod key_table;
mod keyed;
mod lowering;
mod multiset;
mod running;
mod table;

pub use lowering::Aggregation;
pub use running::Running;
