//! Samples, decisions, orders, trials and models in SQLite, behind a blocking facade.
//!
//! The format's version is that of the last migration. Each topology keeps a bounded number of rows.

mod decisions;
mod kinds;
mod models;
mod orders;
mod trials;

use std::path::Path;
use std::time::Duration;

use orientstream_predictor::Features;
use orientstream_spec::{Description, Sample};
use serde::Serialize;
use sqlx::migrate::{MigrateError, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{Connection, SqlSafeStr, SqliteConnection};
use tokio::runtime::Runtime;

pub use decisions::StoredDecision;
pub use models::{StoredModel, Training};
pub use orders::{Answer, Order};
pub use trials::StoredTrial;

const ROWS_IN_FILE: u32 = 10_000;
/// Nothing outlives the process, so there is little point in spending its memory.
const ROWS_IN_MEMORY: u32 = 200;
/// A database that another process has locked must not hold up a decision.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(250);

/// One step of the schema. Once released, its SQL must never change.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub version: i64,
    pub description: &'static str,
    pub sql: &'static str,
}

#[derive(Debug)]
pub struct Store {
    connection: SqliteConnection,
    runtime: Runtime,
    name: String,
    /// Other processes can open it too.
    pub(crate) is_file: bool,
}

impl Store {
    /// Opens or creates `file`, or a database in memory, and brings it up to date.
    pub fn open(file: Option<&Path>, migrations: &[Migration]) -> Result<Store, String> {
        let name = file.map_or("the in-memory store".into(), |file| file.display().to_string());
        let cannot_open = |error: &dyn std::fmt::Display| format!("cannot open {name}: {error}");
        let options = SqliteConnectOptions::new().busy_timeout(LONGEST_LOCK_WAIT);
        let options = match file {
            Some(file) => options
                .filename(file)
                .create_if_missing(true)
                .journal_mode(SqliteJournalMode::Wal)
                .synchronous(SqliteSynchronous::Normal),
            None => options.in_memory(true),
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let runtime = runtime.map_err(|error| cannot_open(&error))?;
        let mut connection = runtime
            .block_on(SqliteConnection::connect_with(&options))
            .map_err(|error| cannot_open(&error))?;
        let steps = migrations.iter().map(|Migration { version, description, sql }| {
            sqlx::migrate::Migration::new(
                *version,
                (*description).into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        });
        let known = migrations.iter().map(|migration| migration.version).max().unwrap_or(0);
        match runtime.block_on(Migrator::with_migrations(steps.collect()).run(&mut connection)) {
            Ok(()) => {}
            Err(MigrateError::VersionMissing(version)) if version > known => {
                return Err(format!(
                    "{name} was written by a newer OrientStream: it has format {version} and this one reads up \
                     to {known}. Upgrade, or use another state folder"
                ));
            }
            Err(error) => return Err(cannot_open(&error)),
        }
        Ok(Store { connection, runtime, name, is_file: file.is_some() })
    }

    /// The last `limit` samples of a topology of this name and shape, oldest first, less any that cannot be
    /// read back.
    pub fn recent_samples(&mut self, topology: &Description, limit: u32) -> Result<Vec<Sample>, String> {
        let query = sqlx::query_scalar(
            "SELECT sample FROM samples WHERE topology = ? AND shape = ? ORDER BY id DESC LIMIT ?",
        )
        .bind(&topology.name)
        .bind(shape(topology))
        .bind(limit);
        let rows: Vec<String> =
            self.runtime.block_on(query.fetch_all(&mut self.connection)).map_err(|it| self.blame(it))?;
        Ok(rows.iter().rev().filter_map(|row| serde_json::from_str(row).ok()).collect())
    }

    pub fn add_sample(&mut self, topology: &Description, sample: &Sample) -> Result<i64, String> {
        self.execute(
            sqlx::query("INSERT INTO samples (topology, shape, recorded_at, sample, features) VALUES (?, ?, unixepoch(), ?, ?)")
                .bind(&topology.name)
                .bind(shape(topology))
                .bind(json(sample)?)
                .bind(json(&Features::of(topology, sample))?),
        )
    }

    pub(crate) fn prune(&mut self, topology: &str) -> Result<(), String> {
        let rows_kept = if self.is_file { ROWS_IN_FILE } else { ROWS_IN_MEMORY };
        for sql in [
            "DELETE FROM samples WHERE topology = ?1
             AND id <= (SELECT id FROM samples WHERE topology = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
            "DELETE FROM decisions WHERE topology = ?1
             AND id <= (SELECT id FROM decisions WHERE topology = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
            "DELETE FROM trials WHERE topology = ?1 AND origin = 'run' AND id <= (SELECT id FROM trials
             WHERE topology = ?1 AND origin = 'run' ORDER BY id DESC LIMIT 1 OFFSET ?2)",
        ] {
            self.execute(sqlx::query(sql).bind(topology).bind(rows_kept))?;
        }
        Ok(())
    }

    /// Waits for the log to be folded into the file, so that the file alone is the whole store.
    pub fn close(self) -> Result<(), String> {
        let Self { connection, runtime, name, .. } = self;
        runtime.block_on(connection.close()).map_err(|error| format!("{name}: {error}"))
    }

    /// Returns the id of the last row inserted.
    fn execute(&mut self, query: Query<'_>) -> Result<i64, String> {
        let done = self.runtime.block_on(query.execute(&mut self.connection));
        done.map(|done| done.last_insert_rowid()).map_err(|error| self.blame(error))
    }

    /// Returns whether any row was changed.
    fn changes(&mut self, query: Query<'_>) -> Result<bool, String> {
        let done = self.runtime.block_on(query.execute(&mut self.connection));
        done.map(|done| done.rows_affected() > 0).map_err(|error| self.blame(error))
    }

    fn blame(&self, error: sqlx::Error) -> String {
        format!("{}: {error}", self.name)
    }
}

type Query<'a> = sqlx::query::Query<'a, sqlx::Sqlite, sqlx::sqlite::SqliteArguments>;

fn json(value: &impl Serialize) -> Result<String, String> {
    serde_json::to_string(value).map_err(|error| error.to_string())
}

/// Part of the stored format: each operator as `id:kind(inputs)`.
fn shape(topology: &Description) -> String {
    let operators = topology.operators.iter().map(|operator| {
        let inputs: Vec<String> = operator.inputs.iter().map(usize::to_string).collect();
        format!("{}:{}({})", operator.id, operator.kind, inputs.join(","))
    });
    operators.collect::<Vec<_>>().join(" ")
}
