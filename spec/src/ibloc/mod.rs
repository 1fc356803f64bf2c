//! iBLOC's control laws, as the paper has them and as they run by default. `docs/blocks.md` explains them.
//! Whatever they are told, an interval is finite and above zero.

mod budget;
mod estimates;
mod flowing;
mod periodic;

pub use budget::{Budget, PIECES_A_PERIOD};
pub use flowing::{Controller, interval};
pub use periodic::{JobController, LONGEST_SHARE};

/// The paper's load is low while the interval is within this share of its upper bound.
const LOW_LOAD_SHARE: f64 = 0.9;
