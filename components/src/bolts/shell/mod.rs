//! The bolt that is a program in any language, speaking Storm's multi-lang protocol.

mod executor;
mod ledger;
mod records;
mod session;

use std::sync::Arc;
use std::time::Duration;

use orientstream_runtime::{Output, Traits};
use orientstream_spec::manifest::{Count, Named, Period, Placed};
use orientstream_spec::settings;
use parking_lot::Mutex;

use self::executor::{Executor, Numbers};
use self::records::Input;
use self::session::HEARTBEAT_PERIOD;
use super::multilang::{Config, Handshake, Source, Streams, TupleDecoder};
use super::program::{Launcher, Probation, Program, keeps_state};
use crate::dead_letters::DeadLetters;
use crate::plan::{Inputs, Scaling, Site, Stage};
use crate::registry::ComponentType;
use crate::shape::Shape;
use crate::types::Fields;

/// A child may mostly wait, so it can pay to have more of them than cores.
const SCALING: Scaling = Scaling::ThreadsOr(16);

settings! {
    /// Runs a program that speaks Storm's multi-lang protocol, once for each executor. See
    /// [Coming from Storm](storm.md).
    pub struct ShellBolt {
        /// The program and its arguments. It runs in the manifest's folder, with no shell.
        command: Placed<Vec<String>>,
        /// The values of the tuples on its default stream, in order, and their types.
        fields: Option<Fields>,
        /// The same for each of its named streams.
        streams: Option<Named<Fields>>,
        /// What it is given as Storm's configuration.
        config: Option<Config>,
        /// Environment variables to set for it.
        env: Option<Named<String>>,
        /// Whether it keeps nothing in memory between records, so that it can be tuned. Left out, that is
        /// assumed only with a shuffle grouping.
        stateless: Option<bool>,
        /// How long it may take to ack or fail another record before it is restarted. To start it has at least 30s.
        timeout: Period = "30s",
        /// How often a record that failed or ended the program is replayed by itself before it is a dead letter.
        retries: Count = "3",
    }
}

/// What a bolt's executors share.
pub struct Setup {
    launcher: Launcher,
    handshake: Handshake,
    inputs: Vec<Input>,
    decoder: TupleDecoder,
    dead_letters: DeadLetters,
    probation: Probation,
    numbers: Numbers,
    tick: Option<Duration>,
    retries: u64,
    keeps_state: bool,
}

impl ComponentType for ShellBolt {
    const TICKS: bool = true;

    fn plan(self, site: &mut Site) -> Option<()> {
        let words = Program::words(site, self.command);
        let program = words.and_then(|words| Program::plan(site, words, self.env, self.timeout.0));
        // Tuples are positional and say where they come from, so inputs are not united by name.
        let inputs = site.each_input()?;
        let shapes: Vec<Shape> = inputs.iter().map(|(_, input)| input.shape.clone()).collect();
        let streams = Streams::plan(site, self.fields, self.streams, &shapes);
        let route_of = |shape| site.require_append_only(shape).and_then(|()| site.stateless_route(shape));
        let routes: Vec<_> = shapes.iter().map(route_of).collect::<Option<_>>()?;
        let (program, streams) = (program?, streams?);
        let keeps_state = keeps_state(site, routes.first()?, self.stateless);
        let scaling = if keeps_state { Scaling::AsStarted } else { SCALING };

        let (id, config) = (&site.component.id.value, self.config.unwrap_or_default());
        let tick = site.component.common.tick.as_ref().map(|it| it.value.0).or(config.tick());
        let sources: Vec<Source> = inputs.iter().map(|(name, input)| source(&name.value, input)).collect();
        let executors = site.bounds(scaling, &routes).max;
        let handshake = Handshake::new(id, executors, &sources, &streams, config);
        let each_stream = inputs.iter().enumerate().flat_map(|(index, (_, Inputs { streams, shape }))| {
            vec![Input::new(&sources[index], handshake.task_of_source(index), shape.clone()); streams.len()]
        });
        let (each_stream, declared) = (each_stream.collect(), streams.clone());
        let mut stage = Stage::new("shell", move |opening| {
            let setup = Arc::new(Setup {
                handshake: handshake.with_defaults(&opening.context.topology, program.timeout, tick),
                launcher: Launcher::new(program, opening.context),
                inputs: each_stream,
                decoder: declared.decoder(opening),
                dead_letters: opening.dead_letters.clone(),
                probation: Probation::new(&opening.dead_letters),
                numbers: Numbers::default(),
                tick,
                retries: self.retries.0.into(),
                keeps_state,
            });
            // A program that cannot start is found before any sink is opened.
            let mut first = Executor::new(setup.clone());
            first.start(&mut Output::default())?;
            let first = Mutex::new(Some(first));
            Ok(move || first.lock().take().unwrap_or_else(|| Executor::new(setup.clone())))
        });
        for ((_, input), route) in inputs.iter().zip(routes) {
            stage = stage.fed(&input.streams, route, input.shape.columns());
        }
        // Most children ack at once, so no share of the SLO is set aside for those that hold records.
        let traits = Traits {
            ordered: keeps_state,
            waits: true,
            slow_per_record: true,
            tick: Some(tick.map_or(HEARTBEAT_PERIOD, |tick| tick.min(HEARTBEAT_PERIOD))),
            ..Traits::default()
        };
        streams.add(site, stage.with_traits(traits).scaled(scaling));
        Some(())
    }
}

/// `from` is `id` or `id.stream`.
fn source(from: &str, input: &Inputs) -> Source {
    let (component, stream) = from.split_once('.').unwrap_or((from, "default"));
    let stream = if stream == "own_errors" { "errors" } else { stream };
    let fields = input.shape.names().map(str::to_owned).collect();
    Source { component: component.to_owned(), stream: stream.to_owned(), fields }
}
