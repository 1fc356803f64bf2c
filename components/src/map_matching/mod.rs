//! Matching GPS points to roads.

mod files;
mod fleet;
mod network;
mod routes;
mod stage;
mod track;

pub use files::RoadFiles;
pub use stage::{ADDED_FIELDS, MapMatching};
pub use track::{Method, Model};
