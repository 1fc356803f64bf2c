//! Starts a submitted topology, starts it again when it fails, and stops it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_components::{Checkpoints, Confinement, Loaded, Options, Rejected, load_bytes};
use orientstream_runtime::{
    Ending, Failure, Outcome, Restarts, Resume, StateLocation, StateStore, Stop, Topology, guarded,
};
use orientstream_spec::Tunable;
use orientstream_spec::units::show_seconds;

use super::alarms::FAILED;
use super::{Hosted, State};
use crate::api::{Definition, Phase};
use crate::submission::Wish;

/// Under the 30 s that supervisors usually allow. What is unfinished then is read again from the last checkpoint.
const STOP_PATIENCE: Duration = Duration::from_secs(20);
const DRAIN_PATIENCE: Duration = Duration::from_secs(180);
const ABORT_PATIENCE: Duration = Duration::from_secs(5);

/// The thread that keeps it running.
pub(super) struct Runner {
    stop: Stop,
    stop_as: Ending,
    /// Of the latest start.
    abort: Stop,
}

/// All that turns a definition into a plan.
pub struct Planning<'a> {
    pub definition: &'a Definition,
    pub confinement: &'a Arc<Confinement>,
    pub overwrite: bool,
}

impl Planning<'_> {
    /// Without a state folder, the manifest is only checked.
    pub fn load(&self, state: Option<&Path>) -> Result<Result<Loaded, Rejected>, Failure> {
        let stored =
            state.map(|folder| StateStore::find(&StateLocation::Folder(folder.to_owned()))).transpose()?;
        let is_stored = stored.flatten().map_or(Ok(false), |store| store.has_checkpoint())?;
        let Definition { manifest, folder, set, tuning } = self.definition;
        let options = Options {
            set: set.clone().into_iter().collect(),
            overwrite: self.overwrite,
            state_dir: state.map(Path::to_owned),
            checkpoints: if is_stored { Checkpoints::Stored } else { Checkpoints::Fresh },
            check_only: state.is_none(),
            confinement: Some(self.confinement.clone()),
            ..Options::default()
        };
        Ok(load_bytes(manifest.as_bytes(), &folder.join("manifest"), &options).map(|mut loaded| {
            loaded.plan.mode = tuning.unwrap_or(loaded.plan.mode);
            loaded
        }))
    }
}

impl Hosted {
    /// It must not have a runner.
    pub fn start(self: &Arc<Self>, confinement: Arc<Confinement>) {
        let (hosted, stop) = (self.clone(), Stop::default());
        self.state.lock().runner =
            Some(Runner { stop: stop.clone(), stop_as: Ending::Stopped, abort: Stop::default() });
        self.state.lock().cut_short_by = None;
        self.enter(Phase::Starting, None);
        let thread = std::thread::Builder::new().name("topology".into());
        if let Err(error) = thread.spawn(move || hosted.end(hosted.keep_running(&confinement, &stop))) {
            self.end(Err(Failure::new(format!("cannot start a thread: {error}"))));
        }
    }

    pub fn has_runner(&self) -> bool {
        self.state.lock().runner.is_some()
    }

    pub fn cut_short_by(&self) -> Option<String> {
        self.state.lock().cut_short_by.clone()
    }

    /// Returns why it failed, if it has, once it runs, or has given up, or `patience` is over.
    pub fn await_start(&self, patience: Duration) -> Option<String> {
        let mut state = self.state.lock();
        let is_trying = |state: &mut State| matches!(state.phase, Phase::Starting | Phase::Restarting);
        self.changed.wait_while_for(&mut state, is_trying, patience);
        state.failure.clone().filter(|_| state.phase == Phase::Failed)
    }

    /// Stops reading. [`await_stop`](Self::await_stop) must follow.
    pub fn begin_stop(&self, ending: Ending) {
        let mut state = self.state.lock();
        let handle = state.live.as_ref().and_then(|live| live.own.clone());
        let Some(runner) = &mut state.runner else { return };
        runner.stop_as = ending;
        runner.stop.request();
        match handle {
            Some(handle) => handle.stop(ending),
            None => runner.abort.request(),
        }
        state.phase = Phase::Stopping;
    }

    /// Returns whether it has stopped. `since` is when the stop began.
    pub fn await_stop(&self, since: Instant) -> bool {
        let mut state = self.state.lock();
        let drains = state.runner.as_ref().is_some_and(|runner| runner.stop_as == Ending::InputEnded);
        let patience = if drains { DRAIN_PATIENCE } else { STOP_PATIENCE };
        self.changed.wait_while_until(&mut state, |state| state.runner.is_some(), since + patience);
        if let Some(handle) = state.live.as_ref().and_then(|live| live.own.as_ref()) {
            handle.fail(Failure::lasting(
                "it did not stop in time, so it will resume from its last checkpoint",
            ));
        }
        self.changed.wait_while_until(
            &mut state,
            |state| state.runner.is_some(),
            since + patience + ABORT_PATIENCE,
        );
        state.runner.is_none()
    }

    /// Returns the phase that it ends in.
    fn keep_running(self: &Arc<Self>, confinement: &Arc<Confinement>, stop: &Stop) -> Result<Phase, Failure> {
        let mut restarts = Restarts::default();
        loop {
            let outcome = guarded(|| self.run_once(confinement, stop));
            let has_started = outcome.is_ok();
            let outcome =
                outcome.unwrap_or_else(|failure| Outcome { failure: Some(failure), ..Outcome::default() });
            if stop.is_requested() {
                let why =
                    outcome.failure.filter(|_| has_started).map(|it| self.notice("warning", &it.to_string()));
                self.state.lock().cut_short_by = why;
                return Ok(Phase::Inactive);
            }
            let Some(failure) = outcome.failure else { return Ok(Phase::Finished) };
            if failure.is_lasting() {
                return Err(failure);
            }
            let (ran_for, progressed) =
                (Duration::from_secs_f64(outcome.wall_seconds), outcome.checkpoints.completed > 1);
            let wait = restarts.after(ran_for, progressed).map_err(|tries| {
                Failure::new(format!("gave up after {tries} restarts in a row. The last failure: {failure}"))
            })?;
            self.state.lock().totals.restarts += 1;
            self.enter(Phase::Restarting, Some(failure.to_string()));
            let pause = show_seconds(wait.as_secs_f64());
            let why =
                self.notice("warning", &format!("{failure}; restarting from the last checkpoint in {pause}"));
            if !stop.sleep(wait) {
                self.state.lock().cut_short_by = Some(why);
                return Ok(Phase::Inactive);
            }
        }
    }

    fn run_once(self: &Arc<Self>, confinement: &Arc<Confinement>, stop: &Stop) -> Result<Outcome, Failure> {
        let (submission, folder): (_, PathBuf) = self
            .submission()
            .zip(self.folder.clone())
            .ok_or_else(|| Failure::lasting("it has no manifest"))?;
        let planning =
            Planning { definition: &submission.definition, confinement, overwrite: submission.overwrite };
        let Loaded { mut plan, secrets, taps, .. } = planning
            .load(Some(&folder))?
            .map_err(|rejected| Failure::refusal(rejected.to_string().trim_end()))?;
        let can_reread = plan.operators.iter().all(|operator| !operator.traits.reads_once);
        taps.attach(&mut plan);
        self.describe_as(plan.describe(), secrets, taps);
        self.services.outputs.claim(&plan, &submission.definition.folder)?;
        self.state.lock().runner.iter_mut().for_each(|runner| runner.abort = plan.hosting.abort.clone());
        if stop.is_requested() {
            return Ok(Outcome::default());
        }
        let (hosted, mut store) = (self.clone(), StateStore::open(&StateLocation::Folder(folder), false)?);
        let warn = Arc::new(move |message: &str| _ = hosted.notice("warning", message));
        let resume = Resume { drop_state: submission.drop_state, ..Resume::default() };
        let topology = Topology::resume(plan, warn, &mut store, &resume)
            .map_err(|it| store.lost_claim().unwrap_or(it))?;
        let mut handle = topology.handle();
        let _ = submission
            .configuration
            .map(|last| handle.describe().fitted(&last))
            .filter(|it| *it != handle.configuration())
            .map(|it| handle.apply(&it, ""));
        let _ = self.commit(|it| (it.drop_state, it.overwrite) = (Vec::new(), false));
        self.notice(
            "started",
            &topology.resumed().map_or("started".into(), |id| format!("resumed from {id}")),
        );
        self.go_live(Box::new(handle.clone()), Some(handle.clone()));
        let stop_as = self.state.lock().runner.as_ref().map_or(Ending::Stopped, |runner| runner.stop_as);
        if stop.is_requested() {
            self.begin_stop(stop_as);
        }
        self.watch(Box::new(handle));
        let mut outcome = topology.wait();
        outcome.failure = outcome.failure.map(|failure| match store.lost_claim() {
            Some(replaced) => replaced,
            None if can_reread => failure,
            None => Failure::lasting(failure.to_string()),
        });
        Ok(outcome)
    }

    fn end(&self, ended: Result<Phase, Failure>) {
        match &ended {
            Ok(Phase::Finished) => {
                let _ = self.commit(|it| it.wish = Wish::Finished);
                self.notice("finished", "its input has ended");
            }
            Ok(_) => _ = self.notice("stopped", "stopped"),
            Err(failure) => self.fail(&failure.to_string()),
        }
        // Whoever sees the runner gone may start another, so nothing is left to do after that.
        let mut state = self.state.lock();
        let failure = ended.as_ref().err().map(|failure| state.secrets.mask(&failure.to_string()));
        (state.phase, state.failure) = (ended.unwrap_or(Phase::Failed), failure);
        (state.since, state.runner) = (crate::clock::unix_seconds(), None);
        self.changed.notify_all();
    }

    pub fn fail(&self, why: &str) {
        // The new cause replaces any earlier one, and nobody is told that the trouble is over.
        self.state.lock().alarms.remove(FAILED);
        self.raise(FAILED, &format!("it has failed: {why}"));
    }

    /// The operator has dealt with it.
    pub fn dismiss_alarms(&self) {
        self.clear_all_but(&[], "the topology was stopped on request");
    }
}
