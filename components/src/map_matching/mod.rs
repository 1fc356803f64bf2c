//! Matching GPS points to roads.

mod files;
mod fleet;
mod model;
mod network;
mod routes;
mod stage;
mod track;

pub use files::RoadFiles;
pub use model::{Method, Model};
pub use stage::{ADDED_FIELDS, MapMatching};
