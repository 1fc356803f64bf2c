//! Each topology's numbered models. Promotions form a stack, whose top is the current model.

use orientstream_predictor::{Method, TopologyModel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::database::Value;
use super::{Store, json};
use crate::{StoredTrial, seal, unseal};

/// A model is kept while it is among this many latest, or this many last promoted.
const MODELS_KEPT: i64 = 20;

/// How a model was trained.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Training {
    #[schemars(with = "String")]
    pub method: Method,
    pub seed: u64,
    pub trials: usize,
    /// It has learned no trial with a higher id.
    pub last_trial: i64,
}

impl Training {
    /// Whether a row came after all that it learned of `rows`. History that was imported later did not.
    pub fn is_before(&self, rows: &[StoredTrial]) -> impl Fn(&StoredTrial) -> bool + use<> {
        let last = self.last_trial;
        let latest = rows.iter().filter(|row| row.id <= last).map(|row| row.recorded_at).max();
        move |row| row.id > last && Some(row.recorded_at) >= latest
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StoredModel {
    pub version: i64,
    /// Unix seconds.
    pub recorded_at: i64,
    pub promotion: Option<i64>,
    #[serde(flatten)]
    pub training: Training,
}

impl Store {
    /// Returns its version.
    pub fn add_model(
        &self,
        topology: &str,
        model: &TopologyModel,
        training: &Training,
    ) -> Result<i64, String> {
        let version = self.database.insert(
            "INSERT INTO models (topology, version, recorded_at, summary, model)
             SELECT $1, coalesce(max(version), 0) + 1, unixepoch(), $2, $3 FROM models WHERE topology = $1
             RETURNING version",
            &[topology.into(), (&json(training)?).into(), Value::Bytes(&seal(model)?)],
        )?;
        self.database.execute(
            "DELETE FROM models WHERE topology = $1 AND version <= $2 - $3 AND (promotion IS NULL
             OR promotion NOT IN (SELECT promotion FROM models WHERE topology = $1 AND promotion IS NOT NULL
             ORDER BY promotion DESC LIMIT $3))",
            &[topology.into(), version.into(), MODELS_KEPT.into()],
        )?;
        Ok(version)
    }

    /// Oldest first.
    pub fn models(&self, topology: &str) -> Result<Vec<StoredModel>, String> {
        let rows = self.database.rows(
            "SELECT version, recorded_at, promotion, summary FROM models WHERE topology = $1 ORDER BY version",
            &[topology.into()],
        )?;
        let read = |(version, recorded_at, promotion, summary): (i64, i64, Option<i64>, String)| {
            let training = serde_json::from_str(&summary)
                .map_err(|error| format!("{}: model {version} is damaged: {error}", self.name()))?;
            Ok(StoredModel { version, recorded_at, promotion, training })
        };
        rows.into_iter().map(read).collect()
    }

    pub fn current_model(&self, topology: &str) -> Result<Option<StoredModel>, String> {
        Ok(self
            .models(topology)?
            .into_iter()
            .filter(|it| it.promotion.is_some())
            .max_by_key(|it| it.promotion))
    }

    pub fn model(&self, topology: &str, version: i64) -> Result<TopologyModel, String> {
        unseal(&self.sealed_model(topology, version)?)
            .map_err(|why| format!("cannot read model {version} in {}: {why}", self.name()))
    }

    pub(crate) fn sealed_model(&self, topology: &str, version: i64) -> Result<Vec<u8>, String> {
        let sql = "SELECT model FROM models WHERE topology = $1 AND version = $2";
        let mut rows: Vec<(Vec<u8>,)> = self.database.rows(sql, &[topology.into(), version.into()])?;
        rows.pop().map(|row| row.0).ok_or_else(|| format!("{} has no model {version}", self.name()))
    }

    pub fn promote(&self, topology: &str, version: i64) -> Result<(), String> {
        if self.current_model(topology)?.is_none_or(|current| current.version != version) {
            let push = "INSERT INTO promotions (topology, version) VALUES ($1, $2)";
            self.database.execute(push, &[topology.into(), version.into()])?;
        }
        self.follow_promotions(topology)
    }

    /// Undoes its last promotion.
    pub fn demote(&self, topology: &str, version: i64) -> Result<(), String> {
        let pop = "DELETE FROM promotions WHERE id = (SELECT max(id) FROM promotions WHERE topology = $1 AND version = $2)";
        self.database.execute(pop, &[topology.into(), version.into()])?;
        self.follow_promotions(topology)
    }

    fn follow_promotions(&self, topology: &str) -> Result<(), String> {
        let sql = "UPDATE models SET promotion = (SELECT max(id) FROM promotions
                   WHERE topology = $1 AND version = models.version) WHERE topology = $1";
        self.database.execute(sql, &[topology.into()]).map(drop)
    }
}
