//! Starting, steering and awaiting a topology.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;

use orientstream_spec::{
    CheckpointSample, Configuration, Description, Latency, Redeploy, Running, Sample, Tunable,
};

use crate::checkpoint::faults;
use crate::engine::{Engine, Part};
use crate::optional::Regions;
use crate::{CheckpointId, Ending, Failure, Notify, OptionalOutcome, Plan, Resume, StateStore};

/// A running topology. Dropping it aborts the run.
pub struct Topology {
    engine: Arc<Engine>,
    outcome: Receiver<Outcome>,
}

/// Steers a topology from any thread. Each handle gets every sample.
#[derive(Clone)]
pub struct Handle {
    engine: Arc<Engine>,
    samples_seen: usize,
}

/// The totals of a run.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub failure: Option<Failure>,
    pub records_in: u64,
    pub records_out: u64,
    pub dead_letters: u64,
    pub late_records: u64,
    pub wall_seconds: f64,
    /// Of the whole process, while the topology ran.
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
    pub latency: Latency,
    pub redeploys: Vec<Redeploy>,
    pub checkpoints: CheckpointSample,
    pub optional: Vec<OptionalOutcome>,
}

impl Topology {
    /// Returns once every source and sink of the primary query is open.
    pub fn start(plan: Plan, notify: Notify) -> Result<Self, Failure> {
        Self::launch(plan, notify, None)
    }

    /// Like `start`, from the last checkpoint in `store` if it has one, and keeping checkpoints there. Returns
    /// once the first of its own is complete.
    pub fn resume(
        plan: Plan,
        notify: Notify,
        store: &mut StateStore,
        resume: &Resume,
    ) -> Result<Self, Failure> {
        let topology = Self::launch(plan, notify.clone(), Some((store, resume.clone())))?;
        faults::redeploy_at_random(topology.handle(), notify);
        Ok(topology)
    }

    fn launch(
        mut plan: Plan,
        notify: Notify,
        mut stored: Option<(&mut StateStore, Resume)>,
    ) -> Result<Self, Failure> {
        let divided = stored.as_mut().map(|(store, resume)| (&**store, resume));
        let optional =
            (!plan.optional.is_empty()).then(|| Regions::prepare(&mut plan, &notify, divided)).transpose()?;
        let part = optional.as_ref().map_or(Part::Whole, |(regions, _)| Part::Primary(regions.clone()));
        let stored = stored.as_mut().map(|(store, resume)| (&mut **store, &*resume));
        let (engine, outcome) = Engine::start(plan, notify, stored, part)?;
        if let Some((regions, prepared)) = optional {
            regions.start(prepared, &engine);
        }
        Ok(Self { engine, outcome })
    }

    /// The checkpoint that it resumed.
    pub fn resumed(&self) -> Option<CheckpointId> {
        self.engine.resumed
    }

    pub fn handle(&self) -> Handle {
        Handle { engine: self.engine.clone(), samples_seen: 0 }
    }

    /// Waits until the input has ended, the topology has stopped, or it has failed.
    pub fn wait(self) -> Outcome {
        let lost = |_| Outcome {
            failure: Some(Failure::new("a fault in the program ended its clock")),
            ..Outcome::default()
        };
        self.outcome.recv().unwrap_or_else(lost)
    }
}

impl Drop for Topology {
    fn drop(&mut self) {
        self.engine.abort();
    }
}

impl Handle {
    /// Stops reading, and finishes what was read.
    pub fn stop(&self, ending: Ending) {
        self.engine.stop(ending);
    }

    /// Ends the run at once, as a lasting failure.
    pub fn abort(&self) {
        self.engine.abort();
    }

    /// Like `abort`, with a reason of the caller's.
    pub fn fail(&self, failure: Failure) {
        self.engine.end_with(failure);
    }

    /// Whether an operator has got on within a block since the last call.
    pub fn take_progress(&self) -> bool {
        self.engine.progress.swap(0, Ordering::Relaxed) > 0
    }

    pub fn configuration(&self) -> Configuration {
        self.engine.configuration()
    }
}

impl Running for Handle {
    fn configuration(&self) -> Configuration {
        self.engine.configuration()
    }

    fn another(&self) -> Box<dyn Running> {
        Box::new(self.clone())
    }
}

impl Tunable for Handle {
    fn describe(&self) -> Description {
        self.engine.description.clone()
    }

    fn sample(&mut self) -> Option<Sample> {
        self.engine.sample_after(&mut self.samples_seen)
    }

    fn apply(&mut self, configuration: &Configuration, reason: &str) -> Result<Redeploy, String> {
        self.engine.redeploy(configuration, reason)
    }
}
