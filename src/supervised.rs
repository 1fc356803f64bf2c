//! A topology with its sidecar beside it, from start to report.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_components::Loaded;
use orientstream_runtime::{Ending, Handle, Topology};
use orientstream_sidecar::{Event, Migration, Store};
use orientstream_spec::{Sample, Tunable};

use crate::exit::Exit;
use crate::report::{Recorder, Report};
use crate::stopping::Stopper;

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
        let stopper = Stopper::new(self.stop_as, warn.clone())?;
        let topology = Topology::start(plan, warn.clone())
            .map_err(|failure| Exit::Failed(secrets.mask(&failure.to_string())))?;
        let handle = topology.handle();
        stopper.watch(handle.clone(), self.duration);
        std::thread::scope(|scope| {
            scope.spawn(|| self.tune(handle.clone(), store, &*warn));
            let (mut sampled, mut recorder) = (handle.clone(), Recorder::new(handle.describe()));
            let mut stuck_seconds = 0.0;
            while let Some(sample) = sampled.sample() {
                (self.on_sample)(&sample);
                recorder.add(&sample);
                stopper.review(&sample, &mut stuck_seconds);
            }
            Ok(recorder.finish(topology.wait(), &secrets))
        })
    }

    fn tune(&self, mut topology: Handle, store: Store, warn: &dyn Fn(&str)) {
        let run = || orientstream_sidecar::run(&mut topology, store, &mut |event| (self.on_event)(event));
        if catch_unwind(AssertUnwindSafe(run)).is_err() {
            warn("the sidecar has failed, so the topology runs on as it is. Please report this");
        }
    }
}
