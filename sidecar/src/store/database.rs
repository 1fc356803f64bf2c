//! Runs a query on either kind of database, and keeps callers from waiting on one that is down.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, PgPool, SqlitePool};
use tokio::runtime::Runtime;

/// For a server that has stopped answering. SQLite is always waited for.
const LONGEST_QUERY: Duration = Duration::from_secs(20);
/// PostgreSQL's classes of error for a connection that fails, and for a server that stops or starts.
const OUTAGE_CODES: [&str; 2] = ["08", "57P"];

#[derive(Debug)]
pub(super) enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

#[derive(Debug)]
pub(super) struct Database {
    pub name: String,
    pool: Pool,
    migrator: Migrator,
    is_migrated: AtomicBool,
    /// Its cause. Until a probe gets through, every query fails at once.
    outage: Mutex<Option<String>>,
    runtime: Runtime,
}

pub(super) enum Value<'a> {
    Integer(Option<i64>),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Integer(Some(value))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(value: &'a String) -> Self {
        Self::Text(value)
    }
}

/// The two pools' queries have no type in common.
macro_rules! on_pool {
    ($database:expr, $query:expr, $values:expr, |$bound:ident, $pool:ident| $run:expr) => {
        match &$database.pool {
            Pool::Sqlite($pool) => on_pool!(@bind $query, $values, $bound, $run),
            Pool::Postgres($pool) => on_pool!(@bind $query, $values, $bound, $run),
        }
    };
    (@bind $query:expr, $values:expr, $bound:ident, $run:expr) => {{
        let $bound = $values.iter().fold($query, |query, value| match *value {
            Value::Integer(value) => query.bind(value),
            Value::Text(value) => query.bind(value),
            Value::Bytes(value) => query.bind(value),
        });
        $run
    }};
}

impl Database {
    pub fn new(name: String, pool: Pool, migrator: Migrator, runtime: Runtime) -> Self {
        Self { name, pool, migrator, is_migrated: false.into(), outage: Mutex::default(), runtime }
    }

    pub fn rows<Row>(&self, sql: &'static str, values: &[Value]) -> Result<Vec<Row>, String>
    where
        Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        self.run(async {
            on_pool!(self, sqlx::query_as(sql), values, |query, pool| query.fetch_all(pool).await)
        })
    }

    /// The first column of the first row.
    pub fn integer(&self, sql: &'static str, values: &[Value]) -> Result<Option<i64>, String> {
        Ok(self.rows::<(Option<i64>,)>(sql, values)?.first().and_then(|row| row.0))
    }

    /// For a query that ends in `RETURNING` and one integer.
    pub fn insert(&self, sql: &'static str, values: &[Value]) -> Result<i64, String> {
        self.integer(sql, values)?.ok_or_else(|| format!("{}: no row was added", self.name))
    }

    /// Returns whether any row was changed.
    pub fn execute(&self, sql: &'static str, values: &[Value]) -> Result<bool, String> {
        self.run(async {
            on_pool!(self, sqlx::query(sql), values, |query, pool| Ok(query
                .execute(pool)
                .await?
                .rows_affected()
                > 0))
        })
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.pool, Pool::Sqlite(_))
    }

    pub fn outage(&self) -> Option<String> {
        self.last_outage().clone()
    }

    fn last_outage(&self) -> MutexGuard<'_, Option<String>> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run<T>(&self, query: impl Future<Output = sqlx::Result<T>>) -> Result<T, String> {
        self.outage().map_or_else(|| self.attempt(query), Err)
    }

    pub fn probe(&self) -> Result<(), String> {
        self.attempt(async {
            on_pool!(self, sqlx::query("SELECT 1"), [] as [Value; 0], |query, pool| query
                .execute(pool)
                .await
                .map(drop))
        })
    }

    fn attempt<T>(&self, query: impl Future<Output = sqlx::Result<T>>) -> Result<T, String> {
        let outcome = self.runtime.block_on(async {
            self.migrate().await?;
            match self.pool {
                Pool::Sqlite(_) => query.await,
                Pool::Postgres(_) => {
                    tokio::time::timeout(LONGEST_QUERY, query).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
                }
            }
        });
        let outage = outcome.as_ref().err().filter(|error| self.is_outage(error));
        *self.last_outage() = outage.map(|error| self.blame(error));
        outcome.map_err(|error| self.blame(&error))
    }

    /// Before the first query that gets through, since a server may be down when it is opened.
    async fn migrate(&self) -> sqlx::Result<()> {
        if !self.is_migrated.load(Ordering::Acquire) {
            let outcome = match &self.pool {
                Pool::Sqlite(pool) => self.migrator.run(pool).await,
                Pool::Postgres(pool) => self.migrator.run(pool).await,
            };
            outcome.map_err(|error| match error {
                MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => cause,
                other => other.into(),
            })?;
            self.is_migrated.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn is_outage(&self, error: &sqlx::Error) -> bool {
        !self.is_sqlite()
            && match error {
                sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => true,
                sqlx::Error::Database(error) => {
                    error.code().is_some_and(|code| OUTAGE_CODES.iter().any(|class| code.starts_with(class)))
                }
                _ => false,
            }
    }

    fn blame(&self, error: &sqlx::Error) -> String {
        let (name, known) = (&self.name, self.migrator.iter().map(|it| it.version).max().unwrap_or(0));
        match error {
            sqlx::Error::Migrate(error) if let MigrateError::VersionMissing(version) = **error => format!(
                "{name} was written by a newer OrientStream: it has format {version} and this one reads up \
                 to {known}. Upgrade, or use another store"
            ),
            sqlx::Error::PoolTimedOut => format!("{name} does not answer"),
            error => format!("{name}: {error}"),
        }
    }
}

impl Drop for Database {
    /// Folds SQLite's log into the file, so that the file alone is the whole store.
    fn drop(&mut self) {
        if let Pool::Sqlite(pool) = &self.pool {
            self.runtime.block_on(pool.close());
        }
    }
}
