//! OrientStream is a stream processor that sizes itself. This library adds spouts, bolts and sinks of your own to it.
//!
//! Implement [`Bolt`], [`KeyedBolt`], [`BlockBolt`], [`Spout`] or [`Sink`], and register the type with an [`App`]. Your
//! binary then has every command of `orientstream`, with checkpoints and tuning. A [`Harness`] tests one bolt, and a
//! [`Topology`] builds a manifest. `docs/rust.md` walks through an example.

#![warn(missing_docs)]

mod app;
mod brakes;
mod builder;
mod check;
mod cli;
mod commands;
mod demo;
mod exit;
mod flux;
mod generate;
mod init;
mod lessons;
mod listen;
mod log;
mod offline;
mod profile;
mod remote;
mod report;
mod run;
mod savepoint;
mod serve;
mod simulate;
mod stopping;
mod stores;
mod supervised;
mod workers;

pub use app::App;
pub use builder::{Component, Topology};
pub use orientstream_components::own::{
    BlockBolt, Bolt, Error, Harness, KeyedBolt, Next, Record, Result, Setting, Setup, Sink, Spout, State,
    Value,
};
pub use orientstream_components::{arrow, record};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
