//! How an operator reaches a sidecar: orders that it answers while it runs, and a hold that outlasts it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Store, json};

/// Whoever gave an order this long ago has gone, and it is not carried out.
const STALE_SECONDS: i64 = 10;
const SECONDS_KEPT: i64 = 30 * 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Approve(i64),
    Reject(i64),
    Rollback,
}

/// What was done, or why nothing was.
pub type Answer = Result<String, String>;

impl Store {
    /// Returns its id.
    pub fn give_order(&self, topology: &str, order: Order) -> Result<i64, String> {
        self.database
            .execute("DELETE FROM orders WHERE recorded_at < unixepoch() - $1", &[SECONDS_KEPT.into()])?;
        self.database.insert(
            "INSERT INTO orders (topology, recorded_at, wish) VALUES ($1, unixepoch(), $2) RETURNING id",
            &[topology.into(), (&json(&order)?).into()],
        )
    }

    /// Returns false if a sidecar has taken it already.
    pub fn withdraw_order(&self, id: i64) -> Result<bool, String> {
        self.database.execute("DELETE FROM orders WHERE id = $1 AND taken = 0", &[id.into()])
    }

    pub fn answer_to(&self, id: i64) -> Result<Option<Answer>, String> {
        let sql = "SELECT answer FROM orders WHERE id = $1 AND answer IS NOT NULL";
        let rows: Vec<(String,)> = self.database.rows(sql, &[id.into()])?;
        Ok(rows.first().and_then(|(answer,)| serde_json::from_str(answer).ok()))
    }

    pub(crate) fn take_order(&self, topology: &str) -> Result<Option<(i64, Order)>, String> {
        let mut rows: Vec<(i64, String)> = self.database.rows(
            "SELECT id, wish FROM orders WHERE topology = $1 AND taken = 0 AND recorded_at >= unixepoch() - $2
             ORDER BY id LIMIT 1",
            &[topology.into(), STALE_SECONDS.into()],
        )?;
        let Some((id, wish)) = rows.pop() else { return Ok(None) };
        let is_ours =
            self.database.execute("UPDATE orders SET taken = 1 WHERE id = $1 AND taken = 0", &[id.into()])?;
        Ok(serde_json::from_str(&wish).ok().filter(|_| is_ours).map(|order| (id, order)))
    }

    pub(crate) fn answer_order(&self, topology: &str, id: i64, answer: &Answer) -> Result<(), String> {
        let sql = "UPDATE orders SET answer = $3 WHERE topology = $1 AND id = $2";
        self.database.execute(sql, &[topology.into(), id.into(), (&json(answer)?).into()]).map(drop)
    }

    /// In place of any earlier hold, so a length of zero releases it.
    pub fn hold(&self, topology: &str, length: Duration) -> Result<(), String> {
        let sql = "INSERT INTO holds (topology, until) VALUES ($1, unixepoch() + $2)
                   ON CONFLICT (topology) DO UPDATE SET until = excluded.until";
        self.database.execute(sql, &[topology.into(), (length.as_secs_f64().ceil() as i64).into()]).map(drop)
    }

    pub fn hold_left(&self, topology: &str) -> Result<Option<Duration>, String> {
        let sql = "SELECT until - unixepoch() FROM holds WHERE topology = $1 AND until > unixepoch()";
        Ok(self.database.integer(sql, &[topology.into()])?.map(|seconds| Duration::from_secs(seconds as u64)))
    }
}
