//! The loop: collect, learn, decide, apply, check.

mod brakes;
mod redeploying;

use orientstream_predictor::{Forecast, Predictor};
use orientstream_spec::{Machine, Sample, Tunable, TuningMode};

pub use self::brakes::HOLD_AFTER_ROLLBACK;
use self::redeploying::Probation;
use crate::advice::Advice;
use crate::alarms::Alarms;
use crate::coverage::FullCoverage;
use crate::decide::Situation;
use crate::diagnosis::{self, Diagnosis};
use crate::harm::Harms;
use crate::history::History;
use crate::journal::Journal;
use crate::notebook::OwnStore;
use crate::targets::Targets;
use crate::teacher::Teacher;
use crate::{Alarm, Event, Note, Notebook, Status, Store};

/// How many stored samples it learns from when it starts.
pub const SAMPLES_RELEARNED: u32 = 300;
/// Rollbacks within this time count against the model.
const RECENT_SECONDS: f64 = 600.0;
/// Of a shared machine, it asks for this multiple of the memory that it has.
const ROOM_TO_GROW: f64 = 1.25;

/// Tunes `topology` until it ends. With no store it keeps nothing, and takes no orders.
pub fn run(topology: &mut dyn Tunable, store: Option<Store>, on_event: &mut dyn FnMut(&Event)) {
    let notebook = store.map(|store| Box::new(OwnStore::new(store, topology.describe())) as _);
    run_with(topology, notebook, on_event);
}

/// Like [`run`], for a sidecar whose store is another's.
pub fn run_with(
    topology: &mut dyn Tunable,
    notebook: Option<Box<dyn Notebook>>,
    on_event: &mut dyn FnMut(&Event),
) {
    let mut tuner = Tuner {
        predictor: Predictor::new(topology.describe()),
        topology,
        on_event,
        journal: Journal::new(notebook),
        teacher: Teacher::default(),
        forecast: Forecast::default(),
        history: History::new(),
        harms: Harms::default(),
        advice: Advice::default(),
        alarms: Alarms::default(),
        probation: None,
        is_held: false,
        peak_rate: 0.0,
        retry_at: 0.0,
        refusal: None,
        now: 0.0,
    };
    tuner.relearn();
    let mut full_coverage = FullCoverage::default();
    while let Some(sample) = tuner.topology.sample().filter(|sample| !sample.only_optional) {
        let advice = full_coverage.review(&sample);
        tuner.step(&sample.of_primary());
        advice.into_iter().for_each(|event| tuner.tell(event));
    }
    tuner.report_measurement(None);
    tuner.journal.write(Note::ExpireRecommendations);
    if let Some(message) = tuner.journal.take_warning() {
        (tuner.on_event)(&Event::Warning { at_seconds: tuner.now, message });
    }
}

struct Tuner<'a> {
    topology: &'a mut dyn Tunable,
    on_event: &'a mut dyn FnMut(&Event),
    predictor: Predictor,
    journal: Journal,
    teacher: Teacher,
    forecast: Forecast,
    history: History,
    harms: Harms,
    advice: Advice,
    alarms: Alarms,
    /// Of the last redeploy.
    probation: Option<Probation>,
    is_held: bool,
    peak_rate: f64,
    retry_at: f64,
    /// Said at the next whole sample, so that a topology that had simply ended raises no alarm.
    refusal: Option<String>,
    now: f64,
}

impl Tuner<'_> {
    fn mode(&self) -> TuningMode {
        self.predictor.topology().mode
    }

    fn tell(&mut self, event: Event) {
        (self.on_event)(&event);
    }

    fn relearn(&mut self) {
        self.journal.write(Note::ExpireRecommendations);
        if self.mode() == TuningMode::Off {
            return;
        }
        self.predictor.relearn(self.journal.ask(Note::RecentSamples).unwrap_or_default());
        self.predictor.begin_run();
        // It has been reported before.
        self.predictor.take_learning();
        self.predictor.inherit(&self.journal.ask(Note::WorkByKind).unwrap_or_default());
    }

    fn step(&mut self, sample: &Sample) {
        if sample.at_seconds.is_finite() {
            self.now = sample.at_seconds;
        }
        if self.mode() != TuningMode::Off {
            self.learn_and_tune(sample);
        }
        if !self.journal.has_store() {
            return;
        }
        self.journal.add_sample(sample);
        // This comes after the decision, since reading a model or refitting it takes a while.
        let news = self.teacher.teach(&mut self.predictor, &mut self.journal, sample, self.now);
        let warning =
            self.journal.take_warning().map(|message| Event::Warning { at_seconds: self.now, message });
        news.into_iter().chain(warning).for_each(|event| self.tell(event));
    }

    fn learn_and_tune(&mut self, sample: &Sample) {
        let fault = self.predictor.learn(sample);
        let refusal = self.refusal.take().filter(|_| sample.period_seconds > 0.9);
        let mut troubles = Vec::from_iter(refusal.map(|message| (Alarm::RedeployFailed, message)));
        troubles.extend(sample.worker_trouble.clone().map(|message| (Alarm::WorkersHindered, message)));
        troubles.extend(fault.as_ref().map(diagnosis::of_fault));
        if fault.as_ref().is_none_or(|fault| !fault.spoils_sample) {
            self.tune(sample, fault.is_none());
            let diagnosis = Diagnosis {
                predictor: &self.predictor,
                sample,
                peak_rate: self.peak_rate,
                recent_rollbacks: self.harms.since(self.now - RECENT_SECONDS),
                brake: self.brake(),
            };
            troubles.extend(diagnosis.troubles());
        }
        self.alarms.review(troubles, self.now).into_iter().for_each(|event| self.tell(event));
    }

    /// `is_whole` says that no figure in the sample is faulty.
    fn tune(&mut self, sample: &Sample, is_whole: bool) {
        let targets = self.look_ahead(sample);
        self.claim(sample, targets);
        self.history.observe(&self.predictor, targets.comfortable);
        self.harms.forget_old(self.now);
        if self.take_orders(sample) || (is_whole && self.verify(sample)) {
            return;
        }
        let Self { predictor, history, harms, .. } = &*self;
        let (current, rate) = (&sample.configuration, predictor.pressure().level());
        let situation = Situation { predictor, history, harms, targets, current };
        let decision = situation.decide();
        if let Some(peak) = situation.peak_to_cover().filter(|_| decision.is_none()) {
            self.history.found_nothing_smaller(peak);
        }
        if let Some((recommendation, why)) = self.advice.review(decision.as_ref(), current, rate) {
            self.expire(recommendation, why);
        }
        self.number_recommendation();
        match decision {
            Some(decision) if !self.may_apply(decision.is_increase()) => self.recommend(decision),
            Some(decision) if self.now >= self.retry_at => {
                _ = self.apply(decision, Status::Applied, None, sample)
            }
            _ => {}
        }
    }

    fn look_ahead(&mut self, sample: &Sample) -> Targets {
        let (topology, pressure) = (self.predictor.topology(), self.predictor.pressure());
        let mut rise = None;
        if !pressure.bulk {
            self.peak_rate = self.peak_rate.max(pressure.level());
            rise = self.forecast.observe(
                self.now,
                pressure.rate,
                pressure.level(),
                pressure.noise(),
                self.history.lead_seconds(topology),
            );
        }
        Targets::new(&self.predictor, &self.history, &sample.configuration, rise)
    }

    /// Asks for its share of a machine that it shares.
    fn claim(&mut self, sample: &Sample, targets: Targets) {
        let (topology, load) = (self.predictor.topology(), self.predictor.pressure().load());
        let threads = match load.bulk {
            true => u32::MAX,
            false => self.predictor.threads_for(targets.comfortable.tight, &sample.configuration, load),
        };
        let bytes = (ROOM_TO_GROW * topology.reserved_bytes(sample) as f64) as u64;
        let need = Machine {
            cores: threads.min(topology.limits.threads),
            memory_bytes: bytes.min(topology.limits.memory_bytes),
        };
        if let Some(offered) = self.topology.claim(need) {
            self.predictor.allow(offered);
        }
    }
}
