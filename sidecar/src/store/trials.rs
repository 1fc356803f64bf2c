//! The rows that models are trained on.

use orientstream_predictor::Trial;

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
    pub fn add_trial(
        &mut self,
        topology: &str,
        recorded_at: Option<i64>,
        trial: &Trial,
    ) -> Result<bool, String> {
        let query = sqlx::query(
            "INSERT INTO trials (topology, recorded_at, origin, trial) SELECT ?1, coalesce(?2, unixepoch()), ?3, ?4
             WHERE NOT EXISTS (SELECT 1 FROM trials WHERE topology = ?1 AND recorded_at = ?2 AND origin = ?3
             AND trial ->> '$.scenario.configuration' = ?4 ->> '$.scenario.configuration'
             AND trial ->> '$.scenario.params' = ?4 ->> '$.scenario.params'
             AND abs((trial ->> '$.scenario.rate') - (?4 ->> '$.scenario.rate')) <= 1e-6 * (?4 ->> '$.scenario.rate'))",
        );
        let query = query.bind(topology).bind(recorded_at).bind(&trial.scenario.origin).bind(json(trial)?);
        self.changes(query)
    }

    /// Those of the last `seconds`, or all, oldest first.
    pub fn trials(&mut self, topology: &str, seconds: Option<i64>) -> Result<Vec<StoredTrial>, String> {
        let query = sqlx::query_as(
            "SELECT id, recorded_at, trial FROM trials
             WHERE topology = ?1 AND (?2 IS NULL OR recorded_at >= unixepoch() - ?2) ORDER BY recorded_at, id",
        );
        let fetched = query.bind(topology).bind(seconds).fetch_all(&mut self.connection);
        let rows: Vec<(i64, i64, String)> = self.runtime.block_on(fetched).map_err(|it| self.blame(it))?;
        let read = |(id, recorded_at, trial): (i64, i64, String)| match serde_json::from_str(&trial) {
            Ok(trial) => Ok(StoredTrial { id, recorded_at, trial }),
            Err(error) => Err(format!("{}: row {id} of `trials` is damaged ({error}); delete it", self.name)),
        };
        rows.into_iter().map(read).collect()
    }

    /// Those that have samples, trials or models.
    pub fn topologies(&mut self) -> Result<Vec<String>, String> {
        let query = sqlx::query_scalar(
            "SELECT topology FROM trials UNION SELECT topology FROM models UNION SELECT topology FROM samples ORDER BY 1",
        );
        self.runtime.block_on(query.fetch_all(&mut self.connection)).map_err(|it| self.blame(it))
    }
}
