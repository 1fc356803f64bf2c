//! Applies a decision, verifies it, and takes it back if it hurt.

use orientstream_spec::{Configuration, Sample};

use super::Tuner;
use crate::check::{Before, Check, Finding};
use crate::harm::Harm;
use crate::{Decision, Event, Measurement, Note, Status, Verdict};

const SECONDS_AFTER_FAILED_REDEPLOY: f64 = 5.0;
/// A rollback has helped if the topology is in order, or reads this much more, after so many samples.
const HELPED: (f64, u32) = (1.05, 3);

pub(super) struct Probation {
    check: Check,
    /// The decision's row in the store.
    row: Option<i64>,
    subject: Subject,
}

enum Subject {
    /// With what to go back to, and what to remember then.
    Change(Configuration, Box<Harm>),
    /// With the rate of reading that it is to mend, if the topology was falling behind.
    Rollback(Option<f64>),
}

impl Tuner<'_> {
    /// `row` is the decision's in the store, if it has one already.
    pub(super) fn apply(
        &mut self,
        decision: Decision,
        status: Status,
        row: Option<i64>,
        sample: &Sample,
    ) -> Result<(), String> {
        let redeploy = self.topology.apply(&decision.to, &decision.reason).map_err(|error| {
            self.retry_at = self.now + SECONDS_AFTER_FAILED_REDEPLOY;
            self.refusal.insert(format!("could not redeploy {}: {error}", decision.changes())).clone()
        })?;
        self.report_measurement(None);
        if let Some(pending) = self.advice.pending.take() {
            self.expire(pending, "the configuration has changed".into());
        }
        self.history.redeployed(&redeploy, decision.is_increase(), decision.predicted.load.rate);
        if decision.overrules_model {
            self.history.be_more_cautious();
        }
        let row = match row {
            Some(row) => self.journal.write(Note::SetStatus(row, status)).and(Some(row)),
            None => self.journal.ask(Note::AddDecision(Box::new(decision.clone()), status)),
        };
        let pressure = self.predictor.pressure();
        let subject = match status {
            Status::Undo => Subject::Rollback((pressure.saturated > 0).then_some(pressure.read_rates[0])),
            _ => Subject::Change(
                decision.from.clone(),
                Box::new(Harm::of(&decision, &self.predictor, self.now)),
            ),
        };
        self.probation = Some(Probation {
            check: Check::new(decision.predicted, Before::of(sample, &self.predictor)),
            row,
            subject,
        });
        self.tell(Event::Redeployed { at_seconds: self.now, decision });
        Ok(())
    }

    /// Returns whether nothing else may be decided at this sample.
    pub(super) fn verify(&mut self, sample: &Sample) -> bool {
        self.probation.take_if(|probation| probation.check.is_over());
        let (Some(probation), pressure) = (&mut self.probation, self.predictor.pressure()) else {
            return false;
        };
        let finding = probation.check.observe(sample, pressure);
        if let Subject::Rollback(before) = &mut probation.subject {
            let is_due = pressure.saturated == HELPED.1;
            if before.take_if(|_| is_due).is_some_and(|before| pressure.read_rates[0] < HELPED.0 * before) {
                self.harms.pardon_latest();
            }
            if !matches!(finding, Finding::Nothing) {
                self.report_measurement(None);
            }
            return false;
        }
        match finding {
            Finding::Nothing => false,
            Finding::Settled => {
                self.report_measurement(None);
                false
            }
            Finding::Suspect => true,
            Finding::Harm(harm) => {
                self.report_measurement(Some(Verdict::Hurt));
                self.roll_back(&harm, sample);
                true
            }
        }
    }

    fn roll_back(&mut self, why: &str, sample: &Sample) {
        let Some(Probation { row, subject: Subject::Change(before, harm), .. }) = self.probation.take()
        else {
            return;
        };
        self.harms.add(*harm);
        let undo = Decision::direct(
            &self.predictor,
            &sample.configuration,
            before,
            format!("rolled back, as {why}"),
        );
        if undo.is_increase() {
            self.history.be_more_cautious();
        }
        // Wherever it may make a change, it may take that back.
        if !self.may_apply(true) {
            self.recommend(undo);
        } else if let (Ok(()), Some(row)) = (self.apply(undo, Status::Undo, None, sample), row) {
            self.journal.write(Note::SetStatus(row, Status::RolledBack));
        }
    }

    /// Once, unless there is a `verdict` that overrules the first.
    pub(super) fn report_measurement(&mut self, verdict: Option<Verdict>) {
        let Some(Probation { check, row, .. }) = &mut self.probation else { return };
        let is_news = !std::mem::replace(&mut check.is_reported, true) || verdict.is_some();
        let Some(measured) = check.measurement().filter(|_| is_news) else { return };
        let (measured, predicted) =
            (Measurement { verdict: verdict.or(measured.verdict), ..measured }, check.predicted);
        if let Some(row) = *row {
            self.journal.write(Note::AddMeasurement(row, measured));
        }
        self.tell(Event::Measured { at_seconds: self.now, measured, predicted });
    }
}
