//! Each second's sample, thinned with age.

use orientstream_predictor::Features;
use orientstream_spec::{Description, Sample};

use super::{Store, json};

const ROWS_IN_FILE: i64 = 10_000;
/// Nothing outlives the process, so there is little point in spending its memory.
const ROWS_IN_MEMORY: i64 = 200;
/// A sidecar starts from these, however long ago they were taken.
const LATEST_KEPT_WHOLE: i64 = 900;
/// Past each age, one sample is kept of each such stretch. Both are in seconds.
const THINNING: [(i64, i64); 3] = [(0, 60), (86_400, 3600), (30 * 86_400, 86_400)];

impl Store {
    /// The last `limit` samples of a topology of this name and shape, oldest first, less any that cannot be
    /// read back.
    pub fn recent_samples(&self, topology: &Description, limit: u32) -> Result<Vec<Sample>, String> {
        let rows: Vec<(String,)> = self.database.rows(
            "SELECT sample FROM samples WHERE topology = $1 AND shape = $2 ORDER BY id DESC LIMIT $3",
            &[(&topology.name).into(), (&shape(topology)).into(), i64::from(limit).into()],
        )?;
        Ok(rows.iter().rev().filter_map(|(row,)| serde_json::from_str(row).ok()).collect())
    }

    pub fn add_sample(&self, topology: &Description, sample: &Sample) -> Result<(), String> {
        let (features, sample) = (json(&Features::of(topology, sample))?, json(sample)?);
        let sql = "INSERT INTO samples (topology, shape, recorded_at, sample, features)
                   VALUES ($1, $2, unixepoch(), $3, $4)";
        let values = [&topology.name, &shape(topology), &sample, &features];
        self.database.execute(sql, &values.map(Into::into)).map(drop)
    }

    /// Thins a topology's samples, and drops the oldest of its other rows.
    pub fn prune(&self, topology: &str) -> Result<(), String> {
        let rows_kept = if self.is_lasting { ROWS_IN_FILE } else { ROWS_IN_MEMORY };
        for (age, stretch) in THINNING {
            self.database.execute(
                "DELETE FROM samples WHERE topology = $1 AND recorded_at <= unixepoch() - $2
                 AND id <= (SELECT id FROM samples WHERE topology = $1 ORDER BY id DESC LIMIT 1 OFFSET $4)
                 AND id NOT IN (SELECT min(id) FROM samples WHERE topology = $1 GROUP BY recorded_at / $3)",
                &[topology.into(), age.into(), stretch.into(), LATEST_KEPT_WHOLE.into()],
            )?;
        }
        for sql in [
            "DELETE FROM samples WHERE topology = $1
             AND id <= (SELECT id FROM samples WHERE topology = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)",
            "DELETE FROM decisions WHERE topology = $1
             AND id <= (SELECT id FROM decisions WHERE topology = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)",
            "DELETE FROM notices WHERE topology = $1
             AND id <= (SELECT id FROM notices WHERE topology = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)",
            "DELETE FROM trials WHERE topology = $1 AND origin = 'run' AND id <= (SELECT id FROM trials
             WHERE topology = $1 AND origin = 'run' ORDER BY id DESC LIMIT 1 OFFSET $2)",
        ] {
            self.database.execute(sql, &[topology.into(), rows_kept.into()])?;
        }
        Ok(())
    }
}

/// Part of the stored format: each operator as `id:kind(inputs)`.
fn shape(topology: &Description) -> String {
    let operators = topology.operators.iter().map(|operator| {
        let inputs: Vec<String> = operator.inputs.iter().map(usize::to_string).collect();
        format!("{}:{}({})", operator.id, operator.kind, inputs.join(","))
    });
    operators.collect::<Vec<_>>().join(" ")
}
