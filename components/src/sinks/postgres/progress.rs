//! The table in which each sink notes its last checkpoint, in the transaction that writes that checkpoint's rows.

use orientstream_runtime::{CheckpointId, Failure};
use sqlx::{AssertSqlSafe, PgConnection, query, query_as};

use super::session::Trouble;
use super::table::ensure;

pub const PROGRESS: &str = "orientstream_progress";
const VERSION: i32 = 1;

pub struct Progress {
    table: String,
}

impl Progress {
    /// Gives `writer` a row, so that there is always one to lock.
    pub async fn open(connection: &mut PgConnection, schema: &str, writer: &str) -> sqlx::Result<Self> {
        let table = format!("{schema}.{PROGRESS}");
        ensure(
            connection,
            &table,
            "writer text PRIMARY KEY, version integer NOT NULL, epoch bigint, number bigint",
        )
        .await?;
        let insert = format!("INSERT INTO {table} (writer, version) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        query(AssertSqlSafe(insert)).bind(writer).bind(VERSION).execute(connection).await?;
        Ok(Self { table })
    }

    /// Waits for any other process that is committing as `writer`, and keeps them out until this transaction ends.
    pub async fn lock(
        &self,
        connection: &mut PgConnection,
        writer: &str,
    ) -> Result<Option<CheckpointId>, Trouble> {
        let select =
            format!("SELECT version, epoch, number FROM {} WHERE writer = $1 FOR UPDATE", self.table);
        let row = query_as::<_, (i32, Option<i64>, Option<i64>)>(AssertSqlSafe(select)).bind(writer);
        match row.fetch_optional(connection).await? {
            Some((version, ..)) if version > VERSION => Err(Trouble::Ours(Failure::lasting(format!(
                "its row in `{PROGRESS}` has version {version}, and this release reads up to {VERSION}; upgrade \
                 OrientStream"
            )))),
            Some((_, Some(epoch), Some(number))) => {
                Ok(Some(CheckpointId { epoch: epoch as u64, number: number as u64 }))
            }
            _ => Ok(None),
        }
    }

    pub async fn note(
        &self,
        connection: &mut PgConnection,
        writer: &str,
        id: CheckpointId,
    ) -> sqlx::Result<()> {
        let upsert = format!(
            "INSERT INTO {} (writer, version, epoch, number) VALUES ($1, $2, $3, $4) \
             ON CONFLICT (writer) DO UPDATE SET epoch = $3, number = $4",
            self.table
        );
        let upsert = query(AssertSqlSafe(upsert)).bind(writer).bind(VERSION);
        upsert.bind(id.epoch as i64).bind(id.number as i64).execute(connection).await.map(drop)
    }
}
