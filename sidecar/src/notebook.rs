//! All that a tuner reads from a store or writes to it, as messages, so that the store may be behind a server.

use std::time::Duration;

use orientstream_predictor::{Learning, Trial};
use orientstream_spec::{Description, Sample};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Answer, Decision, Measurement, SAMPLES_RELEARNED, Status, Store};

const SAMPLES_BETWEEN_PRUNES: u64 = 100;
/// A failing store may be slow to fail, so it is left alone for this many samples.
const SAMPLES_BEFORE_RETRY: u64 = 30;

/// Each concerns one topology. An integer is a row's id, or a model's version.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    RecentSamples,
    WorkByKind,
    AddTrial(Box<Trial>),
    AddDecision(Box<Decision>, Status),
    SetStatus(i64, Status),
    AddMeasurement(i64, Measurement),
    ExpireRecommendations,
    LastChange,
    TakeOrder,
    AnswerOrder(i64, Answer),
    HoldLeft,
    /// The reply is what is left of the hold then.
    HoldAtLeast(Duration),
    CurrentModel,
    Model(i64),
    Learning(Vec<Learning>),
}

pub trait Notebook {
    fn call(&mut self, note: Note) -> Result<Value, String>;

    /// Whether an operator can give orders through it.
    fn is_reachable(&self) -> bool {
        true
    }

    /// A server stores its topologies' samples itself.
    fn add_sample(&mut self, _: &Sample) -> Result<(), String> {
        Ok(())
    }
}

impl Store {
    pub fn answer(&self, topology: &Description, note: Note) -> Result<Value, String> {
        let name = &topology.name;
        Ok(match note {
            Note::RecentSamples => json!(self.recent_samples(topology, SAMPLES_RELEARNED)?),
            Note::WorkByKind => json!(self.work_by_kind(topology.machine)?),
            Note::AddTrial(trial) => json!(self.add_trial(name, None, &trial)?),
            Note::AddDecision(decision, status) => json!(self.add_decision(name, &decision, status)?),
            Note::SetStatus(id, status) => json!(self.set_status(name, id, status)?),
            Note::AddMeasurement(id, measured) => json!(self.add_measurement(name, id, &measured)?),
            Note::ExpireRecommendations => json!(self.expire_recommendations(name)?),
            Note::LastChange => json!(self.last_change(name)?),
            Note::TakeOrder => json!(self.take_order(name)?),
            Note::AnswerOrder(id, answer) => json!(self.answer_order(name, id, &answer)?),
            Note::HoldLeft => json!(self.hold_left(name)?),
            Note::HoldAtLeast(length) => {
                let left = self.hold_left(name)?.unwrap_or_default().max(length);
                json!(self.hold(name, left).map(|()| left)?)
            }
            Note::CurrentModel => json!(self.current_model(name)?.map(|model| model.version)),
            Note::Model(version) => json!(self.sealed_model(name, version)?),
            // Only a server has anywhere to show it.
            Note::Learning(_) => Value::Null,
        })
    }
}

/// A store that the tuner opened itself.
pub(crate) struct OwnStore {
    store: Store,
    topology: Description,
    samples: u64,
    /// The last failure, and the sample from which to try again.
    failure: Option<(String, u64)>,
}

impl OwnStore {
    pub fn new(store: Store, topology: Description) -> Self {
        Self { store, topology, samples: 0, failure: None }
    }

    fn attempt<T>(
        &mut self,
        action: impl FnOnce(&Store, &Description) -> Result<T, String>,
    ) -> Result<T, String> {
        if let Some((why, _)) = self.failure.as_ref().filter(|(_, retry_at)| self.samples < *retry_at) {
            return Err(why.clone());
        }
        let outcome = action(&self.store, &self.topology);
        self.failure = outcome.as_ref().err().map(|why| (why.clone(), self.samples + SAMPLES_BEFORE_RETRY));
        outcome
    }
}

impl Notebook for OwnStore {
    fn call(&mut self, note: Note) -> Result<Value, String> {
        self.attempt(|store, topology| store.answer(topology, note))
    }

    fn is_reachable(&self) -> bool {
        self.store.is_lasting
    }

    fn add_sample(&mut self, sample: &Sample) -> Result<(), String> {
        let is_time_to_prune = self.samples.is_multiple_of(SAMPLES_BETWEEN_PRUNES);
        let outcome = self.attempt(|store, topology| {
            store.add_sample(topology, sample)?;
            if is_time_to_prune { store.prune(&topology.name) } else { Ok(()) }
        });
        self.samples += 1;
        outcome
    }
}
