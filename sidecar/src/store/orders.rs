//! How an operator reaches a sidecar: orders that it answers while it runs, and a hold that outlasts it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Store, json};

/// Whoever gave an order this long ago has gone, and it is not carried out.
const STALE_SECONDS: u32 = 10;
const SECONDS_KEPT: u32 = 30 * 86_400;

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
    pub fn give_order(&mut self, topology: &str, order: Order) -> Result<i64, String> {
        self.execute(
            sqlx::query("DELETE FROM orders WHERE recorded_at < unixepoch() - ?").bind(SECONDS_KEPT),
        )?;
        let query =
            sqlx::query("INSERT INTO orders (topology, recorded_at, wish) VALUES (?, unixepoch(), ?)");
        self.execute(query.bind(topology).bind(json(&order)?))
    }

    /// Returns false if a sidecar has taken it already.
    pub fn withdraw_order(&mut self, id: i64) -> Result<bool, String> {
        self.changes(sqlx::query("DELETE FROM orders WHERE id = ? AND NOT taken").bind(id))
    }

    pub fn answer_to(&mut self, id: i64) -> Result<Option<Answer>, String> {
        let query = sqlx::query_scalar("SELECT answer FROM orders WHERE id = ? AND answer IS NOT NULL");
        let fetched = self.runtime.block_on(query.bind(id).fetch_optional(&mut self.connection));
        let answer: Option<String> = fetched.map_err(|it| self.blame(it))?;
        Ok(answer.and_then(|answer| serde_json::from_str(&answer).ok()))
    }

    pub(crate) fn take_order(&mut self, topology: &str) -> Result<Option<(i64, Order)>, String> {
        let query = sqlx::query_as(
            "SELECT id, wish FROM orders WHERE topology = ? AND NOT taken AND recorded_at >= unixepoch() - ?
             ORDER BY id LIMIT 1",
        );
        let fetched = query.bind(topology).bind(STALE_SECONDS).fetch_optional(&mut self.connection);
        let row: Option<(i64, String)> = self.runtime.block_on(fetched).map_err(|it| self.blame(it))?;
        let Some((id, wish)) = row else { return Ok(None) };
        let is_ours =
            self.changes(sqlx::query("UPDATE orders SET taken = 1 WHERE id = ? AND NOT taken").bind(id))?;
        Ok(serde_json::from_str(&wish).ok().filter(|_| is_ours).map(|order| (id, order)))
    }

    pub(crate) fn answer_order(&mut self, id: i64, answer: &Answer) -> Result<(), String> {
        self.execute(sqlx::query("UPDATE orders SET answer = ? WHERE id = ?").bind(json(answer)?).bind(id))
            .map(drop)
    }

    /// In place of any earlier hold, so a length of zero releases it.
    pub fn hold(&mut self, topology: &str, length: Duration) -> Result<(), String> {
        let query = sqlx::query("INSERT OR REPLACE INTO holds VALUES (?, unixepoch() + ?)");
        self.execute(query.bind(topology).bind(length.as_secs_f64().ceil() as i64)).map(drop)
    }

    pub fn hold_left(&mut self, topology: &str) -> Result<Option<Duration>, String> {
        let query = sqlx::query_scalar(
            "SELECT until - unixepoch() FROM holds WHERE topology = ? AND until > unixepoch()",
        );
        let fetched = self.runtime.block_on(query.bind(topology).fetch_optional(&mut self.connection));
        Ok(fetched.map_err(|it| self.blame(it))?.map(Duration::from_secs))
    }
}
