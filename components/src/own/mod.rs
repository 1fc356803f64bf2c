//! Components that users write in Rust. The library's public API is chosen from what this exports.

mod block_bolt;
mod bolt;
mod error;
mod fields;
mod harness;
mod keyed;
mod record;
mod setup;
mod sink;
mod spout;

pub use block_bolt::BlockBolt;
pub use bolt::Bolt;
pub use error::{Error, Result};
pub use fields::fields_of;
pub use harness::Harness;
pub use keyed::{KeyedBolt, State};
use orientstream_spec::manifest::Section;
pub use record::{Record, Value};
pub use setup::{Setting, Setup};
pub use sink::Sink;
pub use spout::{Next, Spout};

use crate::registry::register;

pub fn register_spout<S: Spout>(name: &'static str) {
    register(Section::Spout, name, spout::plan::<S>);
}

pub fn register_bolt<B: Bolt>(name: &'static str) {
    register(Section::Bolt, name, bolt::plan::<B>);
}

pub fn register_keyed_bolt<B: KeyedBolt>(name: &'static str) {
    register(Section::Bolt, name, keyed::plan::<B>);
}

pub fn register_block_bolt<B: BlockBolt>(name: &'static str) {
    register(Section::Bolt, name, block_bolt::plan::<B>);
}

pub fn register_sink<S: Sink>(name: &'static str) {
    register(Section::Sink, name, sink::plan::<S>);
}
