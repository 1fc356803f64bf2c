//! Aggregates by key.
//!
//! Each SQL aggregate is lowered to a few *folds* and an expression over their results: `avg(x)` is
//! `sum(x) / count(x)`. A fold's result can be folded again, which is how blocks are combined before the
//! shuffle.

mod accumulators;
mod combiner;
mod distinct;
mod exact_sum;
mod fold;
mod functions;
mod group;
mod key_table;
mod keyed;
mod lowering;
mod multiset;
mod number;
mod percentiles;
mod retractions;
mod running;
mod short_keys;
mod sortable;
mod spread;
mod table;

pub use accumulators::{Step, Updates};
pub use combiner::is_combiner_full;
pub use fold::Fold;
pub use group::is_most;
pub use key_table::{Key, KeyTable};
pub use lowering::Aggregation;
pub use running::Running;
pub use short_keys::ShortKeys;
pub use table::{Folds, Layout};
