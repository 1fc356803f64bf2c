//! `demo`: one load, run at the same time by the tuner and by two fixed configurations.
//!
//! Each of the three is a process of its own, and so is the service that they call, because CPU and memory
//! are measured for a whole process.

mod child;
mod scenario;
mod service;
mod verdict;
mod view;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use orientstream_components::{Options, load_bytes};
use orientstream_runtime::Ending;
use orientstream_server::Listening;
use orientstream_sidecar::Event;
use orientstream_spec::{Sample, TuningMode};
use serde_json::json;

use self::child::Child;
pub use self::child::end_with_parent;
use self::view::View;
use crate::cli::DemoArguments;
use crate::exit::Exit;
use crate::log::{to_stderr, to_stdout};
use crate::report::Report;
use crate::supervised::Supervision;

const SHORTEST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    Service,
    /// Just enough executors for the peak.
    Peak,
    /// Twice what the peak needs, and blocks of 1 ms, which is how Storm flushes.
    Hand,
}

pub fn demo(arguments: &DemoArguments, json: bool) -> Result<(), Exit> {
    if arguments.duration < SHORTEST {
        return Err(Exit::Usage("the demo needs a `--duration` of 1s or more".to_owned()));
    }
    let Some(part) = arguments.part else {
        return lead(arguments.duration, arguments.listen.if_asked()?, json);
    };
    end_with_parent();
    if part == Part::Service {
        return service::serve().map_err(|error| Exit::Failed(format!("the demo's service failed: {error}")));
    }
    let report = run(Some(part), arguments.port, arguments.duration, None, Arc::new(|_| {}), &|_| {})?;
    to_stdout(&json!(report).to_string());
    Ok(())
}

fn lead(duration: Duration, listening: Option<Listening>, json: bool) -> Result<(), Exit> {
    let mut service = Child::start(Part::Service, 0, duration)?;
    let port: u16 = service.answer()?;
    let (mut peak, mut hand) =
        (Child::start(Part::Peak, port, duration)?, Child::start(Part::Hand, port, duration)?);
    let view = Arc::new(View::new(duration, json));
    let events = view.clone();
    let tuned =
        run(None, port, duration, listening, Arc::new(move |event| events.add_event(event)), &|sample| {
            view.add_sample(sample)
        })?;
    if tuned.wall_seconds < duration.as_secs_f64() * 0.99 {
        to_stderr("Stopped early, so there is nothing to compare.");
        return Ok(());
    }
    let (peak, hand): (Report, Report) = (peak.answer()?, hand.answer()?);
    to_stdout(&match json {
        true => json!({"tuned": tuned, "fixed_for_peak": peak, "sized_by_hand": hand}).to_string(),
        false => verdict::render(&tuned, &peak, &hand),
    });
    Ok(())
}

/// Runs the scenario in the `fixed` configuration, or tuned.
fn run(
    fixed: Option<Part>,
    port: u16,
    duration: Duration,
    listening: Option<Listening>,
    on_event: Arc<dyn Fn(&Event) + Send + Sync>,
    on_sample: &(dyn Fn(&Sample) + Sync),
) -> Result<Report, Exit> {
    let manifest = scenario::manifest(fixed, port, duration);
    let mut loaded =
        load_bytes(manifest.as_bytes(), Path::new("demo"), &Options::default()).map_err(Exit::Manifest)?;
    if fixed.is_some() {
        loaded.plan.mode = TuningMode::Off;
    }
    if fixed == Some(Part::Peak) {
        loaded.plan.limits.threads = 1;
    }
    let mut report = Supervision {
        duration: None,
        stop_as: Ending::Stopped,
        on_event,
        on_sample,
        listening: listening.into(),
    }
    .run(loaded, None)?;
    report.failure.take().map_or(Ok(report), |failure| Err(Exit::Failed(failure)))
}
