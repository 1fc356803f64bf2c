//! A topology with its sidecar beside it, from start to report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use orientstream_components::Loaded;
use orientstream_runtime::{Ending, Handle, Topology};
use orientstream_sidecar::{Event, Migration, Store};
use orientstream_spec::{Sample, Tunable};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::exit::Exit;
use crate::report::{Recorder, Report};

const MIGRATIONS: &[Migration] = &[Migration {
    version: 1,
    description: "samples and decisions",
    sql: include_str!("../migrations/sqlite/0001_samples_and_decisions.sql"),
}];

pub struct Supervision<'a> {
    pub state_dir: Option<&'a Path>,
    pub duration: Option<Duration>,
    /// What a signal or the end of `duration` means.
    pub stop_as: Ending,
    pub on_event: Arc<dyn Fn(&Event) + Send + Sync>,
    pub on_sample: &'a (dyn Fn(&Sample) + Sync),
}

impl Supervision<'_> {
    /// Runs until the topology ends. A failure after the start is in the report.
    pub fn run(&self, Loaded { plan, secrets, .. }: Loaded) -> Result<Report, Exit> {
        let store = Store::open(self.state_dir.map(|dir| dir.join("sidecar.db")).as_deref(), MIGRATIONS)
            .map_err(Exit::Failed)?;
        let (started, on_event, masks) = (Instant::now(), self.on_event.clone(), secrets.clone());
        let warn = Arc::new(move |message: &str| {
            on_event(&Event::Warning {
                at_seconds: started.elapsed().as_secs_f64(),
                message: masks.mask(message),
            });
        });
        let mut signals = Signals::new([SIGINT, SIGTERM])
            .map_err(|error| Exit::Failed(format!("cannot watch for signals: {error}")))?;
        let topology = Topology::start(plan, warn.clone())
            .map_err(|failure| Exit::Failed(secrets.mask(&failure.to_string())))?;
        let (handle, signals_handle) = (topology.handle(), signals.handle());
        let (running, ended) = channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(|| self.tune(handle.clone(), store, &*warn));
            scope.spawn(|| self.stop_on(&mut signals, &handle, &*warn));
            if let Some(duration) = self.duration {
                let handle = &handle;
                scope.spawn(move || {
                    if ended.recv_timeout(duration) == Err(RecvTimeoutError::Timeout) {
                        handle.stop(self.stop_as);
                    }
                });
            }
            let (mut sampled, mut recorder) = (handle.clone(), Recorder::new(handle.describe()));
            while let Some(sample) = sampled.sample() {
                (self.on_sample)(&sample);
                recorder.add(&sample);
            }
            let outcome = topology.wait();
            drop(running);
            signals_handle.close();
            Ok(recorder.finish(outcome, &secrets))
        })
    }

    fn tune(&self, mut topology: Handle, store: Store, warn: &dyn Fn(&str)) {
        let run = || orientstream_sidecar::run(&mut topology, store, &mut |event| (self.on_event)(event));
        if catch_unwind(AssertUnwindSafe(run)).is_err() {
            warn("the sidecar has failed, so the topology runs on as it is. Please report this");
        }
    }

    fn stop_on(&self, signals: &mut Signals, topology: &Handle, warn: &dyn Fn(&str)) {
        let mut signals = signals.forever();
        if signals.next().is_some() {
            warn("stopping: finishing what was read. Signal again to give that up");
            topology.stop(self.stop_as);
        }
        if signals.next().is_some() {
            topology.abort();
        }
    }
}
