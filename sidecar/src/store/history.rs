//! What a server shows of a topology's past: series to draw, and notices.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Store, json};

/// Something that happened to a topology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    /// Unix seconds.
    pub at: i64,
    /// Such as `redeployed`, `alarm`, `cleared`, `warning`, `failed` or `started`.
    pub kind: String,
    pub message: String,
}

impl Store {
    /// In place of any entry of that kind and time.
    pub fn put_entry(
        &self,
        topology: &str,
        kind: &str,
        at: i64,
        entry: &impl Serialize,
    ) -> Result<(), String> {
        let sql = "INSERT INTO series (topology, kind, at, entry) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (topology, kind, at) DO UPDATE SET entry = excluded.entry";
        self.database
            .execute(sql, &[topology.into(), kind.into(), at.into(), (&json(entry)?).into()])
            .map(drop)
    }

    /// Oldest first, less any that cannot be read back.
    pub fn entries<T: DeserializeOwned>(
        &self,
        topology: &str,
        kind: &str,
        since: i64,
    ) -> Result<Vec<T>, String> {
        let rows: Vec<(String,)> = self.database.rows(
            "SELECT entry FROM series WHERE topology = $1 AND kind = $2 AND at >= $3 ORDER BY at",
            &[topology.into(), kind.into(), since.into()],
        )?;
        Ok(rows.iter().filter_map(|(row,)| serde_json::from_str(row).ok()).collect())
    }

    /// Of the entries `before` a time, keeps one in each `stretch` of seconds, or none.
    pub fn thin_entries(
        &self,
        topology: &str,
        kind: &str,
        before: i64,
        stretch: Option<i64>,
    ) -> Result<(), String> {
        let (topology, kind, before) = (topology.into(), kind.into(), before.into());
        match stretch {
            Some(stretch) => self.database.execute(
                "DELETE FROM series WHERE topology = $1 AND kind = $2 AND at < $3
                 AND at NOT IN (SELECT min(at) FROM series WHERE topology = $1 AND kind = $2 GROUP BY at / $4)",
                &[topology, kind, before, stretch.into()],
            ),
            None => self
                .database
                .execute("DELETE FROM series WHERE topology = $1 AND kind = $2 AND at < $3", &[topology, kind, before]),
        }
        .map(drop)
    }

    pub fn add_notice(&self, topology: &str, Notice { at, kind, message }: &Notice) -> Result<(), String> {
        // PostgreSQL's text cannot hold a NUL.
        let message = message.replace('\0', "\u{fffd}");
        let sql = "INSERT INTO notices (topology, recorded_at, kind, message) VALUES ($1, $2, $3, $4)";
        self.database.execute(sql, &[topology.into(), (*at).into(), kind.into(), (&message).into()]).map(drop)
    }

    /// The latest `limit` since a time, of one kind or of all, oldest first.
    pub fn notices(
        &self,
        topology: &str,
        kind: Option<&str>,
        since: i64,
        limit: u32,
    ) -> Result<Vec<Notice>, String> {
        let rows: Vec<(i64, String, String)> = self.database.rows(
            "SELECT recorded_at, kind, message FROM notices
             WHERE topology = $1 AND $2 IN ('', kind) AND recorded_at >= $3 ORDER BY id DESC LIMIT $4",
            &[topology.into(), kind.unwrap_or_default().into(), since.into(), i64::from(limit).into()],
        )?;
        Ok(rows.into_iter().rev().map(|(at, kind, message)| Notice { at, kind, message }).collect())
    }
}
