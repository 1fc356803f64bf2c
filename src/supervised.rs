//! A topology with its sidecar beside it, from start to report. One that keeps checkpoints is started again
//! from them when it fails.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_components::Loaded;
use orientstream_runtime::{
    Ending, Failure, Notify, Outcome, Plan, Restarts, Resume, StateLocation, StateStore, Topology,
};
use orientstream_server::{Guest, Listening};
use orientstream_sidecar::{Event, Store};
use orientstream_spec::units::show_seconds;
use orientstream_spec::{Sample, Tunable};

use crate::exit::Exit;
use crate::lessons::{Lessons, open_database};
use crate::report::{Recorder, Report};
use crate::stopping::Stopper;

pub struct Supervision<'a> {
    pub duration: Option<Duration>,
    /// What a signal or the end of `duration` means.
    pub stop_as: Ending,
    pub on_event: Arc<dyn Fn(&Event) + Send + Sync>,
    pub on_sample: &'a (dyn Fn(&Sample) + Sync),
    /// Where to serve the console.
    pub listening: Cell<Option<Listening>>,
}

/// Where a run keeps its state.
pub struct Durable<'a> {
    pub location: &'a StateLocation,
    pub store: StateStore,
    pub resume: Resume,
    /// Plans the topology again, for a restart.
    pub replan: &'a dyn Fn() -> Result<Plan, Failure>,
}

/// What lasts through all the starts of one run.
struct Run<'a> {
    supervision: &'a Supervision<'a>,
    started: Instant,
    warn: Notify,
    stopper: Arc<Stopper>,
    recorder: Recorder,
    console: Option<Guest>,
}

impl Supervision<'_> {
    /// Runs until the topology ends. A failure after the start is in the report.
    pub fn run(&self, loaded: Loaded, mut durable: Option<Durable>) -> Result<Report, Exit> {
        let (started, on_event, masks) = (Instant::now(), self.on_event.clone(), loaded.secrets.clone());
        let warning = move |message: &str| Event::Warning {
            at_seconds: started.elapsed().as_secs_f64(),
            message: masks.mask(message),
        };
        let location = durable.as_ref().map(|durable| durable.location);
        let database = open_database(location, &|message| on_event(&warning(message)))?;
        let console = self.listening.take().map(|listening| {
            let folder = location.and_then(StateLocation::folder);
            let known = (loaded.plan.describe(), loaded.secrets.clone(), loaded.taps.clone());
            Guest::listen(listening, known, database.clone(), folder, on_event.clone())
        });
        let (console, Loaded { plan, secrets, .. }) = (console.transpose().map_err(Exit::Usage)?, loaded);
        console.iter().for_each(|console| {
            on_event(&Event::Listening { at_seconds: 0.0, url: console.url().to_owned() })
        });
        let shown = console.clone();
        let warn: Notify = Arc::new(move |message: &str| {
            let event = warning(message);
            shown.iter().for_each(|console| console.show(&event));
            on_event(&event);
        });
        let stopper = Stopper::new(self.stop_as, self.duration, warn.clone())?;
        let can_reread = plan.operators.iter().all(|operator| !operator.traits.reads_once);
        let mut run = Run {
            supervision: self,
            started,
            warn,
            stopper,
            recorder: Recorder::new(plan.describe()),
            console,
        };
        let topology = run.start(plan, durable.as_mut()).map_err(|failure| {
            let replaced = durable.as_ref().and_then(|durable| durable.store.lost_claim());
            Exit::of(&replaced.unwrap_or(failure), &secrets)
        })?;
        let mut outcome = run.watch(topology, Some(database), durable.as_ref());
        let mut restarts = Restarts::default();
        loop {
            let (ran_for, progressed) =
                (Duration::from_secs_f64(outcome.wall_seconds), outcome.checkpoints.completed > 1);
            let failure = run.recorder.add_outcome(outcome);
            let (Some(failure), Some(durable)) = (failure.clone(), durable.as_mut()) else {
                return Ok(run.recorder.finish(failure, &secrets));
            };
            // Being replaced shows in many ways, and only this one says why.
            let failure = durable.store.lost_claim().unwrap_or(failure);
            if failure.is_lasting() || !can_reread || run.stopper.is_stopping() {
                return Ok(run.recorder.finish(Some(failure), &secrets));
            }
            match restarts.after(ran_for, progressed) {
                Ok(wait) => match run.restart(&failure, wait, durable) {
                    Some(next) => outcome = next,
                    None => return Ok(run.recorder.finish(Some(failure), &secrets)),
                },
                Err(tries) => {
                    let message =
                        format!("gave up after {tries} restarts in a row. The last failure: {failure}");
                    return Ok(run.recorder.finish(Some(Failure::new(message)), &secrets));
                }
            }
        }
    }
}

impl Run<'_> {
    fn start(&self, mut plan: Plan, durable: Option<&mut Durable>) -> Result<Topology, Failure> {
        self.console.iter().for_each(|console| console.prepare(&mut plan));
        self.stopper.while_opening(|| self.open(plan, durable))
    }

    fn open(&self, plan: Plan, durable: Option<&mut Durable>) -> Result<Topology, Failure> {
        let Some(Durable { store, resume, .. }) = durable else {
            return Topology::start(plan, self.warn.clone());
        };
        // A restart goes on from the checkpoints, and must not go back to a savepoint.
        let resume = std::mem::take(resume);
        let topology = Topology::resume(plan, self.warn.clone(), store, &resume)?;
        if let Some(id) = topology.resumed() {
            let from = resume.savepoint.map_or(id.to_string(), |(_, name)| format!("savepoint `{name}`"));
            (self.supervision.on_event)(&Event::Resumed {
                at_seconds: self.started.elapsed().as_secs_f64(),
                from,
            });
        }
        Ok(topology)
    }

    /// `None` if it was told to stop while it waited.
    fn restart(&mut self, failure: &Failure, wait: Duration, durable: &mut Durable) -> Option<Outcome> {
        (self.warn)(&format!(
            "{failure}; restarting from the last checkpoint in {}",
            show_seconds(wait.as_secs_f64())
        ));
        self.console.iter().for_each(|console| console.show_restart(failure.to_string()));
        if !self.stopper.sleep(wait) {
            return None;
        }
        self.recorder.add_restart(failure);
        Some(match (durable.replan)().and_then(|plan| self.start(plan, Some(durable))) {
            Ok(topology) => {
                let database = open_database(Some(durable.location), &*self.warn)
                    .or_else(|_| open_database(None, &*self.warn));
                self.watch(topology, database.ok(), Some(durable))
            }
            Err(failure) => Outcome { failure: Some(failure), ..Outcome::default() },
        })
    }

    /// Tunes and records a topology until it ends.
    fn watch(&mut self, topology: Topology, database: Option<Store>, durable: Option<&Durable>) -> Outcome {
        let (mut handle, Self { supervision, warn, stopper, recorder, console, .. }) =
            (topology.handle(), self);
        stopper.watch(Some(handle.clone()));
        recorder.begin();
        let remote = durable.filter(|durable| durable.location.folder().is_none()).zip(database.as_ref());
        let lessons =
            remote.map(|(durable, database)| Lessons::recall(&durable.store, handle.describe(), database));
        std::thread::scope(|scope| {
            if let Some(database) = database {
                let (topology, on_event, warn) = (handle.clone(), &*supervision.on_event, &**warn);
                let (named, console) = (std::thread::Builder::new().name("sidecar".into()), console.as_ref());
                if let Err(error) = named.spawn_scoped(scope, move || match console {
                    Some(console) => console.watch(Box::new(topology)),
                    None => tune(topology, database, on_event, warn),
                }) {
                    warn(&format!("the sidecar cannot start, so the topology runs as it is: {error}"));
                }
            }
            if let Some((lessons, sampled)) = lessons.zip(Some(handle.clone())) {
                scope.spawn(move || lessons.follow(sampled));
            }
            let mut stuck_seconds = 0.0;
            while let Some(sample) = handle.sample() {
                (supervision.on_sample)(&sample);
                recorder.add(&sample);
                stopper.review(&sample, &mut stuck_seconds);
            }
        });
        let outcome = topology.wait();
        stopper.watch(None);
        outcome
    }
}

pub fn tune(mut topology: impl Tunable, database: Store, on_event: &dyn Fn(&Event), warn: &dyn Fn(&str)) {
    let run = || orientstream_sidecar::run(&mut topology, Some(database), &mut |event| on_event(event));
    if catch_unwind(AssertUnwindSafe(run)).is_err() {
        warn("the sidecar has failed, so the topology runs on as it is. Please report this");
    }
}
