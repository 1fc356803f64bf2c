//! The loop: collect, learn, decide, apply, check.

use orientstream_predictor::Predictor;
use orientstream_spec::{Configuration, Sample, Tunable, TuningMode};

use crate::alarms::{Alarms, Trouble};
use crate::check::Check;
use crate::coverage::FullCoverage;
use crate::decide::decide;
use crate::history::History;
use crate::journal::Journal;
use crate::stretch::Stretch;
use crate::{Decision, Event, Store};

/// How many stored samples it learns from when it starts.
pub const SAMPLES_RELEARNED: u32 = 300;
const SECONDS_BETWEEN_RECOMMENDATIONS: f64 = 10.0;
const SECONDS_BETWEEN_MODEL_CHECKS: f64 = 5.0;
const SECONDS_AFTER_FAILED_REDEPLOY: f64 = 5.0;

/// Tunes `topology` until it ends.
pub fn run(topology: &mut dyn Tunable, store: Store, on_event: &mut dyn FnMut(&Event)) {
    let mut tuner = Tuner {
        predictor: Predictor::new(topology.describe()),
        topology,
        on_event,
        journal: Journal::new(store),
        history: History::new(),
        alarms: Alarms::default(),
        stretch: Stretch::default(),
        model: None,
        model_check_at: 0.0,
        check: None,
        recommended: None,
        retry_at: 0.0,
        refusal: None,
        now: 0.0,
    };
    tuner.relearn();
    let mut full_coverage = FullCoverage::default();
    while let Some(sample) = tuner.topology.sample().filter(|sample| !sample.only_optional) {
        let advice = full_coverage.review(&sample);
        tuner.step(&sample.of_primary());
        advice.into_iter().for_each(|event| (tuner.on_event)(&event));
    }
    tuner.finish_check();
    if let Some(message) = tuner.journal.close() {
        (tuner.on_event)(&Event::Warning { at_seconds: tuner.now, message });
    }
}

struct Tuner<'a> {
    topology: &'a mut dyn Tunable,
    on_event: &'a mut dyn FnMut(&Event),
    predictor: Predictor,
    journal: Journal,
    history: History,
    alarms: Alarms,
    stretch: Stretch,
    /// The version of the promoted model, and when to look for another.
    model: Option<i64>,
    model_check_at: f64,
    check: Option<Check>,
    /// The last recommendation, and when it was made.
    recommended: Option<(Configuration, f64)>,
    retry_at: f64,
    /// Said at the next sample, so that a topology that had simply ended raises no warning.
    refusal: Option<String>,
    now: f64,
}

impl Tuner<'_> {
    fn mode(&self) -> TuningMode {
        self.predictor.topology().mode
    }

    fn relearn(&mut self) {
        if self.mode() == TuningMode::Off {
            return;
        }
        let stored =
            self.journal.attempt(|store| store.recent_samples(self.predictor.topology(), SAMPLES_RELEARNED));
        let stored = stored.unwrap_or_default();
        for run in stored.chunk_by(|earlier, later| earlier.at_seconds < later.at_seconds) {
            for sample in run {
                self.predictor.learn(&sample.clone().of_primary());
            }
            self.predictor.begin_run();
        }
        let machine = self.predictor.topology().machine;
        self.predictor
            .inherit(&self.journal.attempt(|store| store.work_by_kind(machine)).unwrap_or_default());
    }

    /// It comes after the decision, since reading a model or refitting it takes a while.
    fn train(&mut self, sample: &Sample) {
        let name = self.predictor.topology().name.clone();
        if let Some(trial) = self.stretch.add(self.predictor.topology(), sample) {
            self.journal.attempt(|store| store.add_trial(&name, None, &trial));
            self.predictor.learn_trial(&trial);
        }
        if self.mode() == TuningMode::Off || self.now < self.model_check_at {
            return;
        }
        self.model_check_at = self.now + SECONDS_BETWEEN_MODEL_CHECKS;
        let promoted = self.journal.attempt(|store| {
            let version = store.current_model(&name)?.map(|model| model.version);
            Ok((version != self.model)
                .then(|| (version, version.map(|it| store.model(&name, it)).transpose())))
        });
        let Some((version, model)) = promoted.flatten() else { return };
        self.model = version;
        match model {
            Ok(model) => {
                self.predictor.adopt(model);
                (self.on_event)(&Event::ModelChanged { at_seconds: self.now, version });
            }
            Err(why) => self.warn(format!("tuning goes on without the promoted model: {why}")),
        }
    }

    fn step(&mut self, sample: &Sample) {
        if sample.at_seconds.is_finite() {
            self.now = sample.at_seconds;
        }
        if let Some(refusal) = self.refusal.take() {
            self.warn(refusal);
        }
        if self.mode() != TuningMode::Off {
            self.tune(sample);
        }
        self.journal.add_sample(self.predictor.topology(), sample);
        self.train(sample);
        if let Some(message) = self.journal.take_warning() {
            self.warn(message);
        }
    }

    fn tune(&mut self, sample: &Sample) {
        let fault = self.predictor.learn(sample);
        for message in self.alarms.review(&self.predictor, sample, fault.as_ref()) {
            self.warn(message);
        }
        if fault.as_ref().is_some_and(|fault| fault.spoils_sample) {
            return;
        }
        let pressure = self.predictor.pressure();
        if fault.is_none() && self.check.as_mut().is_some_and(|check| check.observe(sample, pressure)) {
            self.finish_check();
        }
        self.history.observe(&self.predictor, &sample.configuration);
        let Some(decision) = decide(&self.predictor, &self.history, &sample.configuration) else { return };
        match self.mode() {
            TuningMode::Auto => self.apply(decision),
            TuningMode::ScaleUp if decision.is_increase() => self.apply(decision),
            _ => self.recommend(decision),
        }
    }

    fn apply(&mut self, decision: Decision) {
        if self.now < self.retry_at {
            return;
        }
        if let Err(error) = self.topology.apply(&decision.to, &decision.reason) {
            self.retry_at = self.now + SECONDS_AFTER_FAILED_REDEPLOY;
            if self.alarms.is_news(Trouble::RedeployFailed) {
                let changes = decision.from.changes_to(&decision.to).join(", ");
                self.refusal = Some(format!("could not redeploy {changes}: {error}"));
            }
            return;
        }
        self.finish_check();
        self.history.redeployed(decision.is_increase(), decision.predicted.load.rate);
        self.recommended = None;
        self.check = Some(Check::new(decision.predicted, self.record(&decision, true)));
        (self.on_event)(&Event::Redeployed { at_seconds: self.now, decision });
    }

    fn recommend(&mut self, decision: Decision) {
        let repeats = |(last, at): &(Configuration, f64)| {
            *last == decision.to || self.now - at < SECONDS_BETWEEN_RECOMMENDATIONS
        };
        if !self.recommended.as_ref().is_some_and(repeats) {
            self.recommended = Some((decision.to.clone(), self.now));
            self.record(&decision, false);
            (self.on_event)(&Event::Recommended { at_seconds: self.now, decision });
        }
    }

    fn record(&mut self, decision: &Decision, applied: bool) -> Option<i64> {
        self.journal.attempt(|store| store.add_decision(&self.predictor.topology().name, decision, applied))
    }

    fn finish_check(&mut self) {
        let Some(check) = self.check.take() else { return };
        let Some(measured) = check.measurement() else { return };
        if let Some(row) = check.row {
            self.journal.attempt(|store| store.add_measurement(row, &measured));
        }
        (self.on_event)(&Event::Measured { at_seconds: self.now, measured, predicted: check.predicted });
    }

    fn warn(&mut self, message: String) {
        (self.on_event)(&Event::Warning { at_seconds: self.now, message });
    }
}
