//! The steps between spouts and sinks.

mod aggregate;
mod deduplicate;
mod filter;
mod http_lookup;
mod join;
mod map_match;
mod over;
mod parse;
mod route;
mod select;
mod split;
mod sql;
mod table_join;
mod top_n;
mod union;
mod unite;
mod unnest;
mod window;

pub use aggregate::Aggregate;
pub use deduplicate::Deduplicate;
pub use filter::{Filter, filter_stage};
pub use http_lookup::HttpLookup;
pub use join::JoinBolt;
pub use map_match::MapMatch;
pub use over::OverBolt;
pub use parse::Parse;
pub use route::Router;
pub use select::{Select, select_stage};
pub use split::Split;
pub use sql::Sql;
pub use table_join::TableJoinBolt;
pub use top_n::TopNBolt;
pub use union::Union;
pub use unite::unite;
pub use unnest::Unnest;
pub use window::Window;
