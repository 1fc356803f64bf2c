//! Operators that depend on a row's place among the rows of its key.

mod deduplicate;
mod ranked;
mod rankings;
mod seen;
mod top_n;
mod top_n_plan;

use orientstream_runtime::Route;

pub use self::deduplicate::{Keep, deduplicate_stage};
pub use self::top_n_plan::{SortKey, TopN};

/// With no key, every row goes to one executor.
pub fn by_key(key: &[usize]) -> Route {
    if key.is_empty() { Route::Global } else { Route::Fields(key.to_vec()) }
}
