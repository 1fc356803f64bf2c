//! Keeps one shard running for as long as the worker has it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use orientstream_components::Sharing;
use orientstream_runtime::{Ending, Failure, Handle, Outcome, Restarts, Shard, StateStore, Stop, Topology};
use orientstream_spec::Tunable;
use orientstream_spec::units::show_seconds;
use parking_lot::Mutex;

use super::Crew;
use crate::merging::add_earlier;

/// For a last checkpoint. Without one, the next owner only repeats more work.
const STOP_PATIENCE: Duration = Duration::from_secs(15);
const ABORT_PATIENCE: Duration = Duration::from_secs(6);
/// By then a worker that has woken from a pause has heard from the group whether the shard is still its own.
const WAIT_WHEN_FENCED: Duration = Duration::from_secs(3);

pub struct Runner {
    control: Arc<Control>,
    ended: Receiver<()>,
}

#[derive(Default)]
struct Control {
    stopping: Stop,
    attempt: Mutex<Attempt>,
}

enum Attempt {
    /// With what gives it up.
    Starting(Stop),
    Running(Handle),
}

impl Default for Attempt {
    fn default() -> Self {
        Self::Starting(Stop::default())
    }
}

impl Runner {
    pub fn start(crew: Arc<Crew>, number: u32) -> Self {
        let (control, (running, ended)) = (Arc::<Control>::default(), channel());
        let (own, shard) = (control.clone(), Shard { number, of: crew.run.partitions });
        std::thread::spawn(move || {
            let _running = running;
            let outcome = orientstream_runtime::guarded(|| crew.keep_running(shard, &own));
            if let Some(failure) = outcome.err().filter(|_| !crew.runs.is_closed(&crew.run).unwrap_or(false))
            {
                crew.fail(failure.after(&format!("partition {number}")));
            }
        });
        Self { control, ended }
    }

    pub fn handle(&self) -> Option<Handle> {
        if let Attempt::Running(handle) = &*self.control.attempt.lock() { Some(handle.clone()) } else { None }
    }

    fn ask_to_stop(&self, at_once: bool) {
        self.control.stopping.request();
        match &*self.control.attempt.lock() {
            Attempt::Starting(abort) => abort.request(),
            Attempt::Running(handle) if at_once => handle.abort(),
            Attempt::Running(handle) => handle.stop(Ending::Stopped),
        }
    }

    /// One that hangs is left behind, and its next owner fences it.
    pub fn stop_all(mut runners: Vec<Self>, at_once: bool) {
        for (at_once, patience) in [(at_once, STOP_PATIENCE), (true, ABORT_PATIENCE)] {
            runners.iter().for_each(|runner| runner.ask_to_stop(at_once));
            let deadline = Instant::now() + patience;
            let left = || deadline.saturating_duration_since(Instant::now());
            runners.retain(|runner| runner.ended.recv_timeout(left()) == Err(RecvTimeoutError::Timeout));
        }
    }
}

impl Crew {
    fn keep_running(self: &Arc<Self>, shard: Shard, control: &Control) -> Result<(), Failure> {
        let (mut store, mut restarts) = (self.runs.shard_store(&self.run, shard), Restarts::default());
        loop {
            let failed = |failure| Outcome { failure: Some(failure), ..Outcome::default() };
            let outcome = self.run_once(shard, &mut store, control).unwrap_or_else(failed);
            *control.attempt.lock() = Attempt::default();
            let Some(failure) = outcome.failure.filter(|_| !control.stopping.is_requested()) else {
                return Ok(());
            };
            let wait = if store.lost_claim().is_some() {
                self.warn(&format!(
                    "partition {} has been taken over, so its work here is fenced",
                    shard.number
                ));
                store = self.runs.shard_store(&self.run, shard);
                WAIT_WHEN_FENCED
            } else if failure.is_lasting() {
                return Err(failure);
            } else {
                let ran_for = Duration::from_secs_f64(outcome.wall_seconds);
                let wait = restarts.after(ran_for, outcome.checkpoints.completed > 1).map_err(|tries| {
                    Failure::new(format!(
                        "gave up after {tries} restarts in a row. The last failure: {failure}"
                    ))
                })?;
                let (number, shown) = (shard.number, show_seconds(wait.as_secs_f64()));
                self.warn(&format!(
                    "partition {number}: {failure}; restarting from its last checkpoint in {shown}"
                ));
                wait
            };
            if !control.stopping.sleep(wait) {
                return Ok(());
            }
        }
    }

    fn run_once(
        self: &Arc<Self>,
        shard: Shard,
        store: &mut StateStore,
        control: &Control,
    ) -> Result<Outcome, Failure> {
        let (mut plan, resume) = self.runs.prepare(
            &self.job,
            &self.run,
            Sharing { lag: self.lag.clone(), ..self.run.sharing(shard) },
            store,
        )?;
        (plan.hosting.permits, plan.hosting.sample_beat) = (Some(self.permits.clone()), Some(self.beat));
        *control.attempt.lock() = Attempt::Starting(plan.hosting.abort.clone());
        if control.stopping.is_requested() {
            return Ok(Outcome::default());
        }
        let crew = self.clone();
        let topology = Topology::resume(plan, Arc::new(move |message| crew.warn(message)), store, &resume)?;
        let mut handle = topology.handle();
        *control.attempt.lock() = Attempt::Running(handle.clone());
        if control.stopping.is_requested() {
            handle.stop(Ending::Stopped);
        }
        let mut is_first = true;
        while let Some(sample) = handle.sample() {
            let (mut sample, mut samples) = (self.view.translate(sample), self.samples.lock());
            sample.redeployed |= std::mem::take(&mut is_first) || control.stopping.is_requested();
            samples.get(&shard.number).inspect(|earlier| add_earlier(&mut sample, earlier));
            samples.insert(shard.number, sample);
        }
        Ok(topology.wait())
    }
}
