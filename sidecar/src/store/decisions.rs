//! Decisions, and what became of each.

use serde::Serialize;

use super::{Store, json};
use crate::{Decision, Measurement, Status};

#[derive(Clone, Debug, Serialize)]
pub struct StoredDecision {
    pub id: i64,
    /// Unix seconds.
    pub recorded_at: i64,
    pub status: Status,
    #[serde(flatten)]
    pub decision: Decision,
    pub measured: Option<Measurement>,
}

type Row = (i64, i64, String, String, Option<String>);

impl Store {
    pub(crate) fn add_decision(
        &mut self,
        topology: &str,
        decision: &Decision,
        status: Status,
    ) -> Result<i64, String> {
        let query = sqlx::query(
            "INSERT INTO decisions (topology, recorded_at, applied, reason, decision, status)
             VALUES (?, unixepoch(), ?, ?, ?, ?)",
        );
        let query = query.bind(topology).bind(status != Status::Pending).bind(&decision.reason);
        self.execute(query.bind(json(decision)?).bind(status.to_string()))
    }

    pub(crate) fn set_status(&mut self, id: i64, status: Status) -> Result<(), String> {
        let query = sqlx::query(
            "UPDATE decisions SET status = ?1, applied = applied OR ?1 = 'approved' WHERE id = ?2",
        );
        self.execute(query.bind(status.to_string()).bind(id)).map(drop)
    }

    pub(crate) fn add_measurement(&mut self, id: i64, measured: &Measurement) -> Result<i64, String> {
        self.execute(
            sqlx::query("UPDATE decisions SET measured = ? WHERE id = ?").bind(json(measured)?).bind(id),
        )
    }

    /// A recommendation does not outlive the run that made it.
    pub(crate) fn expire_recommendations(&mut self, topology: &str) -> Result<(), String> {
        let query =
            sqlx::query("UPDATE decisions SET status = 'expired' WHERE topology = ? AND status = 'pending'");
        self.execute(query.bind(topology)).map(drop)
    }

    /// The latest `limit` up to the id `last`, newest first.
    pub fn decisions(
        &mut self,
        topology: &str,
        last: i64,
        limit: u32,
    ) -> Result<Vec<StoredDecision>, String> {
        let query = sqlx::query_as(
            "SELECT id, recorded_at, status, decision, measured FROM decisions
             WHERE topology = ? AND id <= ? ORDER BY id DESC LIMIT ?",
        );
        let fetched = self
            .runtime
            .block_on(query.bind(topology).bind(last).bind(limit).fetch_all(&mut self.connection));
        fetched.map_err(|it| self.blame(it))?.into_iter().map(|row| self.read_decision(row)).collect()
    }

    /// The latest that was carried out and has not been taken back.
    pub(crate) fn last_change(&mut self, topology: &str) -> Result<Option<StoredDecision>, String> {
        let query = sqlx::query_as(
            "SELECT id, recorded_at, status, decision, measured FROM decisions
             WHERE topology = ? AND status IN ('applied', 'approved') ORDER BY id DESC LIMIT 1",
        );
        let fetched = self.runtime.block_on(query.bind(topology).fetch_optional(&mut self.connection));
        fetched.map_err(|it| self.blame(it))?.map(|row| self.read_decision(row)).transpose()
    }

    fn read_decision(
        &self,
        (id, recorded_at, status, decision, measured): Row,
    ) -> Result<StoredDecision, String> {
        let read = || -> serde_json::Result<_> {
            let (status, decision) =
                (serde_json::from_value(status.into())?, serde_json::from_str(&decision)?);
            let measured = measured.as_deref().map(serde_json::from_str).transpose()?;
            Ok(StoredDecision { id, recorded_at, status, decision, measured })
        };
        read().map_err(|error| {
            format!("{}: row {id} of `decisions` is damaged ({error}); delete it", self.name)
        })
    }
}
