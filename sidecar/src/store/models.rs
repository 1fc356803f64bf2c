//! Each topology's numbered models. Promotions form a stack, whose top is the current model.

use orientstream_predictor::{Method, TopologyModel};
use serde::{Deserialize, Serialize};

use super::{Store, json};
use crate::{StoredTrial, seal, unseal};

/// A model is kept while it is among this many latest, or this many last promoted.
const MODELS_KEPT: u32 = 20;

/// How a model was trained.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Training {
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

#[derive(Clone, Debug, Serialize)]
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
        &mut self,
        topology: &str,
        model: &TopologyModel,
        training: &Training,
    ) -> Result<i64, String> {
        let query = sqlx::query_scalar(
            "INSERT INTO models SELECT ?1, coalesce(max(version), 0) + 1, unixepoch(), NULL, ?2, ?3
             FROM models WHERE topology = ?1 RETURNING version",
        );
        let added =
            query.bind(topology).bind(json(training)?).bind(seal(model)?).fetch_all(&mut self.connection);
        let versions: Vec<i64> = self.runtime.block_on(added).map_err(|it| self.blame(it))?;
        let prune = sqlx::query(
            "DELETE FROM models WHERE topology = ?1 AND version <= ?2 - ?3 AND (promotion IS NULL
             OR promotion NOT IN (SELECT promotion FROM models WHERE topology = ?1 AND promotion IS NOT NULL
             ORDER BY promotion DESC LIMIT ?3))",
        );
        self.execute(prune.bind(topology).bind(versions[0]).bind(MODELS_KEPT))?;
        Ok(versions[0])
    }

    /// Oldest first.
    pub fn models(&mut self, topology: &str) -> Result<Vec<StoredModel>, String> {
        let query = sqlx::query_as(
            "SELECT version, recorded_at, promotion, summary FROM models WHERE topology = ? ORDER BY version",
        );
        let fetched = self.runtime.block_on(query.bind(topology).fetch_all(&mut self.connection));
        let rows: Vec<(i64, i64, Option<i64>, String)> = fetched.map_err(|it| self.blame(it))?;
        let read = |(version, recorded_at, promotion, summary): (i64, i64, Option<i64>, String)| {
            let training = serde_json::from_str(&summary)
                .map_err(|error| format!("{}: model {version} is damaged: {error}", self.name))?;
            Ok(StoredModel { version, recorded_at, promotion, training })
        };
        rows.into_iter().map(read).collect()
    }

    pub fn current_model(&mut self, topology: &str) -> Result<Option<StoredModel>, String> {
        Ok(self
            .models(topology)?
            .into_iter()
            .filter(|it| it.promotion.is_some())
            .max_by_key(|it| it.promotion))
    }

    pub fn model(&mut self, topology: &str, version: i64) -> Result<TopologyModel, String> {
        let query = sqlx::query_scalar("SELECT model FROM models WHERE topology = ? AND version = ?");
        let fetched =
            self.runtime.block_on(query.bind(topology).bind(version).fetch_one(&mut self.connection));
        let bytes: Vec<u8> = fetched.map_err(|it| self.blame(it))?;
        unseal(&bytes).map_err(|why| format!("cannot read model {version} in {}: {why}", self.name))
    }

    pub fn promote(&mut self, topology: &str, version: i64) -> Result<(), String> {
        if self.current_model(topology)?.is_none_or(|current| current.version != version) {
            let push = sqlx::query("INSERT INTO promotions (topology, version) VALUES (?, ?)");
            self.execute(push.bind(topology).bind(version))?;
        }
        self.follow_promotions(topology)
    }

    /// Undoes its last promotion.
    pub fn demote(&mut self, topology: &str, version: i64) -> Result<(), String> {
        let pop = sqlx::query(
            "DELETE FROM promotions WHERE id = (SELECT max(id) FROM promotions WHERE topology = ? AND version = ?)",
        );
        self.execute(pop.bind(topology).bind(version))?;
        self.follow_promotions(topology)
    }

    fn follow_promotions(&mut self, topology: &str) -> Result<(), String> {
        let query = sqlx::query(
            "UPDATE models SET promotion = (SELECT max(id) FROM promotions
             WHERE topology = ?1 AND version = models.version) WHERE topology = ?1",
        );
        self.execute(query.bind(topology)).map(drop)
    }
}
