//! Optional queries. Each is a *region*: an engine of its own beside the primary's, with its own positions,
//! barriers and checkpoints. So it can neither fill a queue of the primary nor hold up one of its barriers.

mod governor;
mod region;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use orientstream_spec::admission::Capacity;
use orientstream_spec::manifest::{BlockInterval, Blocks};
use orientstream_spec::{Coverage, Gap, OptionalMode, OptionalSample};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::region::{Launch, Region};
use crate::engine::{Engine, Slots};
use crate::{Ending, Failure, Notify, Outcome, Plan, Resume, StateStore};

/// How long regions get to close their clients once the primary has failed.
const CLOSING_TIME: Duration = Duration::from_secs(6);

/// An optional sink with all that is upstream of it.
pub struct OptionalPlan {
    pub sink: String,
    pub mode: OptionalMode,
    pub plan: Plan,
    /// Plans it again, for a restart.
    pub replan: Box<dyn Fn() -> Result<Plan, Failure> + Send>,
    pub reach: Arc<dyn Reach>,
}

/// How far an optional query has got in its input. No method blocks.
pub trait Reach: Send + Sync {
    fn coverage(&self) -> Coverage;

    /// The records that have come since the topology started.
    fn arrived(&self) -> u64;

    /// It has read or accounted for all that has come.
    fn is_level(&self) -> bool;

    /// The latest, oldest first.
    fn gaps(&self) -> Vec<Gap>;

    /// The query has ended without finishing what it had read, so only what it committed counts from now on.
    /// Returns what to tell the user. It may write to the log of gaps.
    fn cut_off(&self) -> Vec<String>;
}

/// How an optional query ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OptionalOutcome {
    pub sink: String,
    pub mode: OptionalMode,
    #[serde(flatten)]
    pub counts: Coverage,
    pub coverage: f64,
    pub gaps: Vec<Gap>,
    pub restarts: u32,
    pub failure: Option<String>,
}

pub struct Regions {
    pub slots: Arc<Slots>,
    /// In order of priority.
    all: Vec<Region>,
    blocks: Blocks,
    /// How long a stop waits for a query to get level with the primary, and then again for it to finish.
    grace: Duration,
    stopping: Mutex<Option<Ending>>,
    primary_has_ended: AtomicBool,
}

/// Regions that have yet to start.
pub struct Prepared(Vec<Launch>);

impl Regions {
    /// Takes the optional queries out of `plan`. Stored state that any of them cannot resume is refused now,
    /// before anything has started. `stored` is left with what concerns the primary.
    pub fn prepare(
        plan: &mut Plan,
        notify: &Notify,
        stored: Option<(&StateStore, &mut Resume)>,
    ) -> Result<(Arc<Self>, Prepared), Failure> {
        let optional = std::mem::take(&mut plan.optional);
        let stores = stored.map(|(store, resume)| store.divide(plan, &optional, resume)).transpose()?;
        let mut stores = stores.into_iter().flatten();
        let (all, launches): (Vec<_>, _) =
            optional.into_iter().map(|query| Region::new(query, stores.next(), notify.clone())).unzip();
        let capacity = Capacity { threads: plan.limits.threads, slots: plan.blocks.slots };
        let regions = Self {
            slots: Arc::new(Slots::new(all.len(), capacity, plan.blocks.interval == BlockInterval::Paper)),
            all,
            blocks: plan.blocks,
            grace: Duration::from_secs_f64(plan.slo.latency_seconds.clamp(1.0, 3.0)),
            stopping: Mutex::default(),
            primary_has_ended: false.into(),
        };
        Ok((Arc::new(regions), Prepared(launches)))
    }

    /// Each opens on a thread of its own, since it may have to wait for a service.
    pub fn start(self: &Arc<Self>, Prepared(launches): Prepared, primary: &Arc<Engine>) {
        let spawn = |name: &str, body: Box<dyn FnOnce(&Self) + Send>| {
            let regions = self.clone();
            let thread = std::thread::Builder::new().name(name.to_owned()).spawn(move || body(&regions));
            thread.map_err(|error| Failure::new(format!("cannot start a thread: {error}")))
        };
        for (priority, launch) in launches.into_iter().enumerate() {
            let run = Box::new(move |regions: &Self| regions.all[priority].run(launch, priority, regions));
            if let Err(failure) = spawn("optional", run) {
                self.all[priority].end(Some(failure));
            }
        }
        let watched = primary.clone();
        if let Err(failure) = spawn("admit", Box::new(move |regions| regions.govern(&watched))) {
            primary.end_with(failure);
        }
    }

    /// They stop after the primary, so that they can get as far as it did.
    pub fn stop(&self, ending: Ending) {
        *self.stopping.lock() = Some(ending);
        self.slots.wake();
    }

    pub fn abort(&self, failure: &Failure) {
        self.all.iter().for_each(|region| region.abort(failure));
    }

    pub fn are_alone(&self) -> bool {
        self.primary_has_ended.load(Relaxed)
    }

    fn have_ended(&self) -> bool {
        self.all.iter().all(Region::has_ended)
    }

    /// For the primary, once it has ended. Returns false if some query is still running at `deadline`.
    pub fn await_end(&self, deadline: Instant) -> bool {
        self.primary_has_ended.store(true, Relaxed);
        self.slots.wake();
        self.all.iter().all(|region| region.await_end(deadline))
    }

    /// Ends them all with the primary, which has failed.
    pub fn give_up(&self, failure: &Failure) {
        self.abort(failure);
        self.await_end(Instant::now() + CLOSING_TIME);
    }

    /// Ends the period.
    pub fn sample(&self, period_seconds: f64) -> Vec<OptionalSample> {
        let usage = self.slots.table.lock().usage.clone();
        self.all.iter().zip(usage).map(|(region, usage)| region.sample(usage, period_seconds)).collect()
    }

    /// Adds what they did to the primary's outcome. One that has failed fails the run only now.
    pub fn add_to(&self, outcome: &mut Outcome) {
        let failures: Vec<_> = self.all.iter().filter_map(|region| region.add_to(outcome)).collect();
        if outcome.failure.is_none() && !failures.is_empty() {
            let message = format!("the primary query is done, but {}", failures.join("\n  and "));
            outcome.failure = Some(Failure::lasting(message));
        }
    }
}
