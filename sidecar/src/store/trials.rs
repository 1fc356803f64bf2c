//! The rows that models are trained on.

use orientstream_predictor::Trial;

use super::database::Value;
use super::{Store, json};

#[derive(Clone, Debug, PartialEq)]
pub struct StoredTrial {
    /// Its place in the store, or its line in a table.
    pub id: i64,
    /// Unix seconds.
    pub recorded_at: i64,
    pub trial: Trial,
}

impl Store {
    /// Without `recorded_at` it is now. Returns false if the store had this scenario at that time already.
    pub fn add_trial(&self, topology: &str, recorded_at: Option<i64>, trial: &Trial) -> Result<bool, String> {
        let (new, when) = (&trial.scenario, || Value::Integer(recorded_at));
        let same_time: Vec<(String,)> = self.database.rows(
            "SELECT trial FROM trials WHERE topology = $1 AND recorded_at = $2 AND origin = $3",
            &[topology.into(), when(), (&new.origin).into()],
        )?;
        let is_known =
            same_time.iter().filter_map(|(row,)| serde_json::from_str(row).ok()).any(|old: Trial| {
                (&old.scenario.configuration, &old.scenario.params) == (&new.configuration, &new.params)
                    && (old.scenario.rate - new.rate).abs() <= 1e-6 * new.rate
            });
        if is_known {
            return Ok(false);
        }
        self.database.execute(
            "INSERT INTO trials (topology, recorded_at, origin, trial) VALUES ($1, coalesce($2, unixepoch()), $3, $4)",
            &[topology.into(), when(), (&new.origin).into(), (&json(trial)?).into()],
        )
    }

    /// Those of the last `seconds`, or all, oldest first.
    pub fn trials(&self, topology: &str, seconds: Option<i64>) -> Result<Vec<StoredTrial>, String> {
        let rows = self.database.rows(
            "SELECT id, recorded_at, trial FROM trials
             WHERE topology = $1 AND ($2 IS NULL OR recorded_at >= unixepoch() - $2) ORDER BY recorded_at, id",
            &[topology.into(), Value::Integer(seconds)],
        )?;
        let read = |(id, recorded_at, trial): (i64, i64, String)| match serde_json::from_str(&trial) {
            Ok(trial) => Ok(StoredTrial { id, recorded_at, trial }),
            Err(error) => {
                Err(format!("{}: row {id} of `trials` is damaged ({error}); delete it", self.name()))
            }
        };
        rows.into_iter().map(read).collect()
    }

    /// Those that have samples, trials or models.
    pub fn topologies(&self) -> Result<Vec<String>, String> {
        let rows: Vec<(String,)> = self.database.rows(
            "SELECT topology FROM trials UNION SELECT topology FROM models UNION SELECT topology FROM samples ORDER BY 1",
            &[],
        )?;
        Ok(rows.into_iter().map(|row| row.0).collect())
    }
}
