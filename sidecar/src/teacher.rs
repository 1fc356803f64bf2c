//! Keeps the trials that models are trained on, and follows which model is promoted.

use orientstream_predictor::Predictor;
use orientstream_spec::{Sample, TuningMode};

use crate::Event;
use crate::journal::Journal;
use crate::stretch::Stretch;

const SECONDS_BETWEEN_MODEL_CHECKS: f64 = 5.0;

#[derive(Default)]
pub(crate) struct Teacher {
    stretch: Stretch,
    /// The version of the promoted model, and when to look for another.
    model: Option<i64>,
    model_check_at: f64,
}

impl Teacher {
    pub fn teach(
        &mut self,
        predictor: &mut Predictor,
        journal: &mut Journal,
        sample: &Sample,
        now: f64,
    ) -> Option<Event> {
        let name = predictor.topology().name.clone();
        if let Some(trial) = self.stretch.add(predictor.topology(), sample) {
            journal.attempt(|store| store.add_trial(&name, None, &trial));
            predictor.learn_trial(&trial);
        }
        if predictor.topology().mode == TuningMode::Off || now < self.model_check_at {
            return None;
        }
        self.model_check_at = now + SECONDS_BETWEEN_MODEL_CHECKS;
        let promoted = journal.attempt(|store| {
            let version = store.current_model(&name)?.map(|model| model.version);
            Ok((version != self.model)
                .then(|| (version, version.map(|it| store.model(&name, it)).transpose())))
        });
        let (version, model) = promoted.flatten()?;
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
}
