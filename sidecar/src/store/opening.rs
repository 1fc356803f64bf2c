//! Opens a store, and brings it up to date.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use sqlx::SqlSafeStr;
use sqlx::migrate::{MigrationType, Migrator};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use super::Store;
use super::database::{Database, Pool};

/// A database that another process has locked must not hold up a decision.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(250);
const POSTGRES_CONNECTIONS: u32 = 8;
const LONGEST_WAIT_FOR_POSTGRES: Duration = Duration::from_secs(5);

/// One step of the schema. Once released, its SQL must never change.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub version: i64,
    pub description: &'static str,
    pub sql: &'static str,
}

impl Store {
    /// Opens or creates an SQLite `file`, or a database in memory.
    pub fn open(file: Option<&Path>, migrations: &[Migration]) -> Result<Store, String> {
        let name = file.map_or("the in-memory store".into(), |file| file.display().to_string());
        let options = SqliteConnectOptions::new().busy_timeout(LONGEST_LOCK_WAIT);
        let options = match file {
            Some(file) => options
                .filename(file)
                .create_if_missing(true)
                .journal_mode(SqliteJournalMode::Wal)
                .synchronous(SqliteSynchronous::Normal),
            None => options.in_memory(true),
        };
        // With one connection, this process's writers take turns and never find the file locked.
        let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
        let pool = pool.idle_timeout(None).max_lifetime(None);
        let store =
            Self::on(name, || Pool::Sqlite(pool.connect_lazy_with(options)), migrations, file.is_some())?;
        store.probe().map(|()| store).map_err(|why| format!("cannot open {why}"))
    }

    /// Connects to PostgreSQL. A server that is down is no error here, but an [`outage`](Self::outage).
    pub fn connect(url: &str, migrations: &[Migration]) -> Result<Store, String> {
        // The parser's message may quote the password.
        let options: PgConnectOptions = url
            .parse()
            .map_err(|_| "write the store's URL as postgres://USER:PASSWORD@HOST:PORT/DATABASE")?;
        let database = options.get_database().unwrap_or(options.get_username());
        let name = format!("PostgreSQL at {}:{}/{database}", options.get_host(), options.get_port());
        let pool = PgPoolOptions::new().max_connections(POSTGRES_CONNECTIONS);
        let pool = pool.acquire_timeout(LONGEST_WAIT_FOR_POSTGRES);
        let store = Self::on(name, || Pool::Postgres(pool.connect_lazy_with(options)), migrations, true)?;
        match store.probe() {
            Err(why) if store.outage().is_none() => Err(format!("cannot open {why}")),
            _ => Ok(store),
        }
    }

    fn on(
        name: String,
        pool: impl FnOnce() -> Pool,
        migrations: &[Migration],
        is_lasting: bool,
    ) -> Result<Store, String> {
        // The pool takes connections back in tasks of its own, which need a thread between queries.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("store")
            .enable_all()
            .build();
        let runtime = runtime.map_err(|error| format!("cannot open {name}: {error}"))?;
        let pool = runtime.block_on(async { pool() });
        let steps = migrations.iter().map(|Migration { version, description, sql }| {
            let (description, sql) = ((*description).into(), sql.into_sql_str());
            sqlx::migrate::Migration::new(*version, description, MigrationType::Simple, sql, false)
        });
        let database = Database::new(name, pool, Migrator::with_migrations(steps.collect()), runtime);
        Ok(Store { database: Arc::new(database), is_lasting })
    }
}
