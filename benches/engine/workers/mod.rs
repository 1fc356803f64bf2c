//! What sharing a topology among workers costs, and where it ends.

mod cost;
mod hundred;
mod lookup;
mod pauses;
mod stage;

pub use hundred::hundred;
pub use lookup::lookup;

use crate::Scale;
use crate::table::Figure;

pub fn cost_and_pauses(scale: Scale) -> Vec<Figure> {
    cost::run(scale).into_iter().chain(pauses::run(scale)).collect()
}
