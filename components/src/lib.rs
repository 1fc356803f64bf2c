//! OrientStream's spouts, bolts, sinks and formats, and the planner that joins them into a topology.
//!
//! This crate is internal to `orientstream`, and any release may change it.

mod aggregation;
mod alarm;
mod awaited;
mod bolts;
mod dead_letters;
mod exchange;
mod expiry;
mod facets;
mod formats;
mod http;
mod input;
mod input_file;
mod joins;
mod kafka;
mod lateness;
mod line_file;
mod map_matching;
mod optional;
mod over;
pub mod own;
mod packed;
mod patience;
mod places;
mod plan;
mod ranking;
mod reference;
mod registry;
mod schema;
mod shape;
mod sinks;
mod spouts;
mod sql;
mod stored;
mod time;
mod tls;
mod trees;
mod types;
mod unsaved;
mod windows;

pub use arrow;
pub use awaited::awaited_service;
pub use exchange::{Draining, Lag};
pub use formats::{DecimalMark, Inferred, infer_from_json, infer_from_table, quoted, read_number};
pub use input::{Sheet, SheetRow, TraceRow, read_trace};
pub use kafka::{Backbone, Brokers, Closing, OwnTopics, TopicName};
pub use plan::{
    Checkpoints, Confinement, Explanation, Loaded, Options, Rejected, Shared, Sharing, Taps, build_in,
    is_same_file, load, load_bytes, read_manifest,
};
pub use reference::reference;
pub use schema::manifest_schema;
pub use sinks::Publisher;
