//! A binary with components and topologies of its own.

use std::process::ExitCode;

use clap::Parser;
use orientstream_components::{build_in, own};

use crate::cli::Cli;
use crate::{BlockBolt, Bolt, KeyedBolt, Sink, Spout, Topology, commands};

/// The whole `orientstream` command line, with more types of component.
///
/// Each method registers a type for this process under `name`, which a manifest then gives as `type`. It takes the place
/// of a built-in type of that name, so no later release can change what a manifest means.
#[derive(Default)]
#[non_exhaustive]
pub struct App;

impl App {
    /// With the built-in components.
    pub fn new() -> Self {
        Self
    }

    /// Registers a spout.
    pub fn spout<S: Spout>(self, name: &'static str) -> Self {
        own::register_spout::<S>(name);
        self
    }

    /// Registers a bolt that takes a record at a time.
    pub fn bolt<B: Bolt>(self, name: &'static str) -> Self {
        own::register_bolt::<B>(name);
        self
    }

    /// Registers a bolt that keeps state.
    pub fn keyed_bolt<B: KeyedBolt>(self, name: &'static str) -> Self {
        own::register_keyed_bolt::<B>(name);
        self
    }

    /// Registers a bolt that takes a block at a time.
    pub fn block_bolt<B: BlockBolt>(self, name: &'static str) -> Self {
        own::register_block_bolt::<B>(name);
        self
    }

    /// Registers a sink.
    pub fn sink<S: Sink>(self, name: &'static str) -> Self {
        own::register_sink::<S>(name);
        self
    }

    /// Builds a topology in. Every command that takes a manifest then takes its name too.
    pub fn topology(self, topology: &Topology) -> Self {
        build_in(topology.name(), topology.manifest());
        self
    }

    /// Carries out the process's command line.
    pub fn main(self) -> ExitCode {
        commands::carry_out(Cli::parse())
    }
}
