//! Keeps the trials that models are trained on, reports how the learners do, and follows which model is promoted.

use orientstream_predictor::Predictor;
use orientstream_spec::{Sample, TuningMode};

use crate::journal::Journal;
use crate::stretch::Stretch;
use crate::{Event, Note, unseal};

const SECONDS_BETWEEN_MODEL_CHECKS: f64 = 5.0;
const SECONDS_BETWEEN_REPORTS: f64 = 5.0;

#[derive(Default)]
pub(crate) struct Teacher {
    stretch: Stretch,
    /// The version of the promoted model, and when to look for another.
    model: Option<i64>,
    model_check_at: f64,
    report_at: f64,
}

impl Teacher {
    pub fn teach(
        &mut self,
        predictor: &mut Predictor,
        journal: &mut Journal,
        sample: &Sample,
        now: f64,
    ) -> Option<Event> {
        self.report_learning(predictor, journal, now);
        if let Some(trial) = self.stretch.add(predictor.topology(), sample) {
            journal.write(Note::AddTrial(Box::new(trial.clone())));
            predictor.learn_trial(&trial);
        }
        if predictor.topology().mode == TuningMode::Off || now < self.model_check_at {
            return None;
        }
        self.model_check_at = now + SECONDS_BETWEEN_MODEL_CHECKS;
        let version: Option<i64> = journal.ask(Note::CurrentModel)?;
        if version == self.model {
            return None;
        }
        let model = match version {
            Some(version) => unseal(&journal.ask::<Vec<u8>>(Note::Model(version))?)
                .map(Some)
                .map_err(|why| format!("cannot read model {version}: {why}")),
            None => Ok(None),
        };
        self.model = version;
        Some(match model {
            Ok(model) => {
                predictor.adopt(model);
                Event::ModelChanged { at_seconds: now, version }
            }
            Err(why) => Event::Warning {
                at_seconds: now,
                message: format!("tuning goes on without the promoted model: {why}"),
            },
        })
    }

    fn report_learning(&mut self, predictor: &mut Predictor, journal: &mut Journal, now: f64) {
        if now >= self.report_at
            && let Some(learning) = predictor.take_learning()
        {
            self.report_at = now + SECONDS_BETWEEN_REPORTS;
            journal.write(Note::Learning(learning));
        }
    }
}
