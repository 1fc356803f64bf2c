//! Samples, decisions, orders, trials, models and history, in SQLite or PostgreSQL, behind a blocking facade.
//!
//! The format's version is that of the last migration. Each topology keeps a bounded number of rows. Every query is
//! written once, in the SQL that the two have in common.

mod database;
mod decisions;
mod history;
mod kinds;
mod models;
mod opening;
mod orders;
mod samples;
mod trials;

use std::sync::Arc;

use serde::Serialize;

use self::database::Database;
pub use decisions::StoredDecision;
pub use history::Notice;
pub use models::{StoredModel, Training};
pub use opening::Migration;
pub use orders::{Answer, Order};
pub use trials::StoredTrial;

/// Its clones share one pool of connections.
#[derive(Clone, Debug)]
pub struct Store {
    database: Arc<Database>,
    /// Other processes can open it too.
    pub(crate) is_lasting: bool,
}

impl Store {
    /// Without any password.
    pub fn name(&self) -> &str {
        &self.database.name
    }

    /// Why the database could not be reached, if that is how the last query ended.
    pub fn outage(&self) -> Option<String> {
        self.database.outage()
    }

    /// Asks the database for nothing, to find out whether it is there. Only this ends an outage.
    pub fn probe(&self) -> Result<(), String> {
        self.database.probe()
    }

    /// Folds SQLite's log into the file, so that the file alone is the whole store. Dropping the last clone does too.
    pub fn settle(&self) -> Result<(), String> {
        let sql = if self.database.is_sqlite() { "PRAGMA wal_checkpoint(TRUNCATE)" } else { "SELECT 1" };
        self.database.execute(sql, &[]).map(drop)
    }

    /// Removes all that is stored of a topology.
    pub fn purge(&self, topology: &str) -> Result<(), String> {
        [
            "DELETE FROM samples WHERE topology = $1",
            "DELETE FROM decisions WHERE topology = $1",
            "DELETE FROM trials WHERE topology = $1",
            "DELETE FROM promotions WHERE topology = $1",
            "DELETE FROM models WHERE topology = $1",
            "DELETE FROM orders WHERE topology = $1",
            "DELETE FROM holds WHERE topology = $1",
            "DELETE FROM series WHERE topology = $1",
            "DELETE FROM notices WHERE topology = $1",
        ]
        .into_iter()
        .try_for_each(|sql| self.database.execute(sql, &[topology.into()]).map(drop))
    }
}

fn json(value: &impl Serialize) -> Result<String, String> {
    serde_json::to_string(value).map_err(|error| error.to_string())
}
