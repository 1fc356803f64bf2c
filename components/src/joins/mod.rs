//! Equi-joins of a stream with another stream, or with a table.
//!
//! Rows are kept packed, with only the columns that something reads. A joined row is two packed rows,
//! unpacked side by side.

mod condition;
mod facets;
mod group;
mod keys;
mod layout;
mod plan;
mod saving;
mod store;
mod stream;
mod table;
mod timeline;

pub use plan::{Join, JoinKind, Within, joined_shape};
pub use table::TableJoin;

const LEFT: usize = 0;
const RIGHT: usize = 1;
/// Pairs are judged and emitted this many at a time, however many rows one key has.
const PAIRS_AT_ONCE: usize = 16_384;
