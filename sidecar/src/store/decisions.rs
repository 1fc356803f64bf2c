//! Decisions, and what became of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Store, json};
use crate::{Decision, Measurement, Status};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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
        &self,
        topology: &str,
        decision: &Decision,
        status: Status,
    ) -> Result<i64, String> {
        let applied = i64::from(status != Status::Pending);
        let (whole, status) = (json(decision)?, status.to_string());
        self.database.insert(
            "INSERT INTO decisions (topology, recorded_at, applied, reason, decision, status)
             VALUES ($1, unixepoch(), $2, $3, $4, $5) RETURNING id",
            &[topology.into(), applied.into(), (&decision.reason).into(), (&whole).into(), (&status).into()],
        )
    }

    pub(crate) fn set_status(&self, topology: &str, id: i64, status: Status) -> Result<(), String> {
        let sql =
            "UPDATE decisions SET status = $3, applied = CASE WHEN $3 = 'approved' THEN 1 ELSE applied END
                   WHERE topology = $1 AND id = $2";
        self.database.execute(sql, &[topology.into(), id.into(), (&status.to_string()).into()]).map(drop)
    }

    /// For a recommendation that is known to have been carried out, whether or not its row says so yet.
    pub fn confirm_approval(&self, topology: &str, id: i64) -> Result<(), String> {
        let sql = "UPDATE decisions SET status = 'approved', applied = 1
                   WHERE topology = $1 AND id = $2 AND status IN ('pending', 'expired')";
        self.database.execute(sql, &[topology.into(), id.into()]).map(drop)
    }

    pub(crate) fn add_measurement(
        &self,
        topology: &str,
        id: i64,
        measured: &Measurement,
    ) -> Result<(), String> {
        let sql = "UPDATE decisions SET measured = $3 WHERE topology = $1 AND id = $2";
        self.database.execute(sql, &[topology.into(), id.into(), (&json(measured)?).into()]).map(drop)
    }

    /// A recommendation does not outlive the sidecar that made it.
    pub fn expire_recommendations(&self, topology: &str) -> Result<(), String> {
        let sql = "UPDATE decisions SET status = 'expired' WHERE topology = $1 AND status = 'pending'";
        self.database.execute(sql, &[topology.into()]).map(drop)
    }

    /// The latest `limit` up to the id `last`, newest first.
    pub fn decisions(&self, topology: &str, last: i64, limit: u32) -> Result<Vec<StoredDecision>, String> {
        let rows = self.database.rows(
            "SELECT id, recorded_at, status, decision, measured FROM decisions
             WHERE topology = $1 AND id <= $2 ORDER BY id DESC LIMIT $3",
            &[topology.into(), last.into(), i64::from(limit).into()],
        )?;
        rows.into_iter().map(|row| self.read_decision(row)).collect()
    }

    pub fn decision(&self, topology: &str, id: i64) -> Result<Option<StoredDecision>, String> {
        Ok(self.decisions(topology, id, 1)?.pop().filter(|it| it.id == id))
    }

    /// The latest that was carried out and has not been taken back.
    pub(crate) fn last_change(&self, topology: &str) -> Result<Option<StoredDecision>, String> {
        let mut rows = self.database.rows(
            "SELECT id, recorded_at, status, decision, measured FROM decisions
             WHERE topology = $1 AND status IN ('applied', 'approved') ORDER BY id DESC LIMIT 1",
            &[topology.into()],
        )?;
        rows.pop().map(|row| self.read_decision(row)).transpose()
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
            format!("{}: row {id} of `decisions` is damaged ({error}); delete it", self.name())
        })
    }
}
