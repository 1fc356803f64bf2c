//! Aggregates over windows.
//!
//! A first stage, on any executor, turns late records away, says which windows each of the others is in,
//! and combines them. A second keeps the open windows by key group and emits them as they close.

mod assign;
mod combiner;
mod counted;
mod fixed;
mod gate;
mod grid;
mod group;
mod key_map;
mod keyed;
mod ledger;
mod placing;
mod queue;
mod results;
mod sealed;
mod sessions;
mod slots;
mod stragglers;
mod windowed;

pub use assign::assign_windows;
pub use grid::Grid;
pub use windowed::{Windowed, Windows};

/// The fields that say which window a row is of. `window_time` is the window's last instant.
pub const WINDOW_FIELDS: [&str; 3] = ["window_start", "window_end", "window_time"];

/// The field in which a `window` bolt's records get their processing time.
pub const CLOCK_FIELD: &str = "processing_time#";

const ROWS_PER_BLOCK: usize = 8192;
