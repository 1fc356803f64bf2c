//! The steps between spouts and sinks.

mod aggregate;
mod filter;
mod http_lookup;
mod map_match;
mod select;
mod split;
mod unite;
mod window;

pub use aggregate::Aggregate;
pub use filter::Filter;
pub use http_lookup::HttpLookup;
pub use map_match::MapMatch;
pub use select::{Select, select_stage};
pub use split::Split;
pub use unite::unite;
pub use window::Window;
