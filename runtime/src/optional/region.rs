//! One optional query through all its starts. Its failures are its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use orientstream_spec::manifest::Blocks;
use orientstream_spec::units::show_seconds;
use orientstream_spec::{Coverage, OptionalMode, OptionalSample, TuningMode};
use parking_lot::{Condvar, Mutex};

use super::{OptionalOutcome, OptionalPlan, Reach, Regions};
use crate::engine::{Engine, Part, Usage, guarded};
use crate::{Ending, Failure, Notify, Outcome, Plan, Restarts, Resume, StateStore, Stop};

/// No sidecar tunes a region, so each operator has this many executors where its bounds allow. It is
/// admission that limits how many of them work.
const COMPUTING_EXECUTORS: u32 = 8;
const WAITING_EXECUTORS: u32 = 16;

pub struct Region {
    sink: String,
    mode: OptionalMode,
    reach: Arc<dyn Reach>,
    notify: Notify,
    life: Mutex<Life>,
    changed: Condvar,
    /// What the last sample saw.
    sampled: Mutex<(Usage, u64)>,
}

#[derive(Default)]
struct Life {
    engine: Option<Arc<Engine>>,
    /// Of the current start, which may still be opening.
    abort: Stop,
    /// No further start is wanted.
    leaving: bool,
    /// It was ended from outside, so its own failure is no news.
    aborted: Option<Failure>,
    /// A stop could wait for it no longer, which is no failure.
    is_cut_off: bool,
    ended: bool,
    restarts: u32,
    totals: Outcome,
}

pub struct Launch {
    plan: Plan,
    replan: Box<dyn Fn() -> Result<Plan, Failure> + Send>,
    stored: Option<(StateStore, Resume)>,
}

impl Region {
    pub fn new(query: OptionalPlan, stored: Option<(StateStore, Resume)>, notify: Notify) -> (Self, Launch) {
        let OptionalPlan { sink, mode, plan, replan, reach } = query;
        let title = format!("optional `{sink}`");
        let notify = Arc::new(move |message: &str| notify(&format!("{title}: {message}")));
        let (life, changed, sampled) = Default::default();
        (Self { sink, mode, reach, notify, life, changed, sampled }, Launch { plan, replan, stored })
    }

    pub fn run(&self, Launch { plan, replan, mut stored }: Launch, priority: usize, regions: &Regions) {
        let (mut plan, mut restarts) = (Ok(plan), Restarts::default());
        let failure = loop {
            let outcome = guarded(|| self.run_once(plan?, stored.as_mut(), priority, regions));
            let outcome =
                outcome.unwrap_or_else(|failure| Outcome { failure: Some(failure), ..Outcome::default() });
            regions.slots.vacate(priority);
            let mut life = self.life.lock();
            life.engine = None;
            life.totals.records_out += outcome.records_out;
            life.totals.dead_letters += outcome.dead_letters;
            life.totals.late_records += outcome.late_records;
            let Some(failure) = outcome.failure else { break None };
            if life.is_cut_off {
                drop(life);
                (self.notify)(
                    "the stop cannot wait for it to finish what it has read, so that counts as unread",
                );
                self.reach.cut_off().iter().for_each(|message| (self.notify)(message));
                break None;
            }
            if life.leaving || failure.is_lasting() || stored.is_none() {
                break Some(failure);
            }
            drop(life);
            let ran_for = Duration::from_secs_f64(outcome.wall_seconds);
            let Ok(wait) = restarts.after(ran_for, outcome.checkpoints.completed > 1) else {
                break Some(failure);
            };
            let after = show_seconds(wait.as_secs_f64());
            (self.notify)(&format!("{failure}; restarting it from its last checkpoint in {after}"));
            let mut life = self.life.lock();
            self.changed.wait_while_for(&mut life, |life| !life.leaving, wait);
            if life.leaving {
                break Some(failure);
            }
            (life.abort, life.restarts) = (Stop::default(), life.restarts + 1);
            drop(life);
            plan = guarded(&replan);
        };
        self.end(failure);
    }

    fn run_once(
        &self,
        mut plan: Plan,
        mut stored: Option<&mut (StateStore, Resume)>,
        priority: usize,
        regions: &Regions,
    ) -> Result<Outcome, Failure> {
        (plan.mode, plan.blocks) = (TuningMode::Off, Blocks::default());
        for operator in &mut plan.operators {
            let wanted = match operator.traits.waits {
                true => regions.blocks.slots.unwrap_or(WAITING_EXECUTORS),
                false => plan.limits.threads.min(COMPUTING_EXECUTORS),
            };
            operator.bounds.start = wanted.clamp(operator.bounds.start, operator.bounds.max);
        }
        let part =
            Part::Optional { slots: regions.slots.clone(), priority, abort: self.life.lock().abort.clone() };
        // A restart goes on from the checkpoints, and must not go back to a savepoint.
        let resume = stored.as_mut().map(|(_, resume)| std::mem::take(resume));
        let stored = stored.map(|(store, _)| store).zip(resume.as_ref());
        let (engine, outcome) = Engine::start(plan, self.notify.clone(), stored, part)?;
        let mut life = self.life.lock();
        life.engine = Some(engine.clone());
        if life.leaving {
            engine.abort();
        }
        drop(life);
        outcome.recv().map_err(|_| Failure::new("a fault in the program ended its clock"))
    }

    pub fn end(&self, failure: Option<Failure>) {
        let (aborted, Coverage { behind, .. }) = (self.life.lock().aborted.clone(), self.reach.coverage());
        match &failure {
            Some(_) if aborted.is_some() => {}
            Some(failure) => {
                (self.notify)(&format!("it has failed, and the primary query goes on: {failure}"))
            }
            None if behind > 0 => (self.notify)(&format!("it stopped {behind} records behind")),
            None if !self.reach.is_level() => (self.notify)("it stopped before the end of its input"),
            None => {}
        }
        let mut life = self.life.lock();
        (life.totals.failure, life.ended) = (failure.map(|own| aborted.unwrap_or(own)), true);
        self.changed.notify_all();
    }

    pub fn engine(&self) -> Option<Arc<Engine>> {
        self.life.lock().engine.clone()
    }

    /// With `regardless`, also if it is behind or has not opened.
    pub fn stop_if_level(&self, ending: Ending, regardless: bool) {
        let mut life = self.life.lock();
        match life.engine.clone() {
            Some(engine) if regardless || self.reach.is_level() => {
                life.leaving = true;
                engine.stop(ending);
            }
            None if regardless => {
                (life.leaving, life.is_cut_off) = (true, true);
                life.abort.request();
                self.changed.notify_all();
            }
            _ => {}
        }
    }

    /// Ends one that is stopping, without its last checkpoint.
    pub fn cut_off(&self) {
        let mut life = self.life.lock();
        life.is_cut_off = true;
        life.engine.iter().for_each(|engine| engine.abort());
    }

    pub fn abort(&self, failure: &Failure) {
        let mut life = self.life.lock();
        life.leaving = true;
        life.aborted.get_or_insert_with(|| failure.clone());
        life.engine.iter().for_each(|engine| engine.end_with(failure.clone()));
        life.abort.request();
        self.changed.notify_all();
    }

    pub fn has_ended(&self) -> bool {
        self.life.lock().ended
    }

    pub fn await_end(&self, deadline: Instant) -> bool {
        let mut life = self.life.lock();
        self.changed.wait_while_until(&mut life, |life| !life.ended, deadline);
        life.ended
    }

    pub fn sample(&self, usage: Usage, period_seconds: f64) -> OptionalSample {
        let (so_far, arrived) = (self.reach.coverage(), self.reach.arrived());
        let (used, before) = std::mem::replace(&mut *self.sampled.lock(), (usage, arrived));
        OptionalSample {
            sink: self.sink.clone(),
            tasks: usage.blocks_read - used.blocks_read,
            slots: (usage.busy_seconds - used.busy_seconds) / period_seconds,
            cores: (usage.cpu_seconds - used.cpu_seconds) / period_seconds,
            state_bytes: usage.state_bytes,
            offered: arrived.saturating_sub(before),
            records: usage.records_read - used.records_read,
            so_far,
        }
    }

    /// Returns what to say of its failure.
    pub fn add_to(&self, outcome: &mut Outcome) -> Option<String> {
        let (counts, gaps, life) = (self.reach.coverage(), self.reach.gaps(), self.life.lock());
        outcome.records_out += life.totals.records_out;
        outcome.dead_letters += life.totals.dead_letters;
        outcome.late_records += life.totals.late_records;
        let failure = life.totals.failure.as_ref().map(Failure::to_string);
        outcome.optional.push(OptionalOutcome {
            sink: self.sink.clone(),
            mode: self.mode,
            counts,
            coverage: counts.share(),
            gaps,
            restarts: life.restarts,
            failure: failure.clone(),
        });
        Some(format!("optional `{}` has failed: {}", self.sink, failure?))
    }
}
