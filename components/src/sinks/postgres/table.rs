//! The statements that write one table. Only quoted names and the catalogue's own types become SQL text. Rows travel
//! in one parameter, as JSON that the server converts to each column's type.

use hashbrown::HashSet;
use orientstream_runtime::Failure;
use sqlx::{AssertSqlSafe, PgConnection, query, query_scalar, raw_sql};

use super::columns::{Target, quoted, targets};
use super::record::{Change, Layout};
use super::session::{Trouble, fault_of_a_row};

const MOST_STATEMENT_ROWS: usize = 5000;
const MOST_STATEMENT_BYTES: usize = 8 << 20;
pub const REJECTS: &str = "orientstream_rejects";

pub struct Table {
    /// Quoted, as is `name`, which includes it.
    pub schema: String,
    name: String,
    upsert: String,
    delete: String,
    pub is_new: bool,
}

fn joined<T>(items: impl IntoIterator<Item = T>, separator: &str, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(separator)
}

/// Says whether it was missing. It looks first, since a user who may not create tables may still use them.
pub async fn ensure(connection: &mut PgConnection, name: &str, columns: &str) -> sqlx::Result<bool> {
    let is_missing =
        query_scalar("SELECT to_regclass($1) IS NULL").bind(name).fetch_one(&mut *connection).await?;
    if is_missing {
        // Two that create one table at once would otherwise collide.
        let lock = "SELECT pg_advisory_xact_lock(hashtext('orientstream'))";
        raw_sql(AssertSqlSafe(format!("{lock}; CREATE TABLE IF NOT EXISTS {name} ({columns})")))
            .execute(connection)
            .await?;
    }
    Ok(is_missing)
}

/// The schema and the name of the table that SQL would take `written` for.
async fn locate(connection: &mut PgConnection, written: &str) -> Result<(String, String), Trouble> {
    let parts: Vec<String> =
        query_scalar("SELECT parse_ident($1)").bind(written).fetch_one(&mut *connection).await?;
    let found = "SELECT coalesce((SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
                 WHERE pg_class.oid = to_regclass($1)), current_schema())::text";
    let (schema, name) = match &parts[..] {
        [schema, name] => (Some(schema.clone()), name),
        [name] => (query_scalar(found).bind(quoted(name)).fetch_one(connection).await?, name),
        _ => (None, &String::new()),
    };
    let unplaced =
        || Failure::lasting(format!("table `{written}` has no one schema; write it as `schema.name`"));
    Ok((quoted(&schema.ok_or_else(unplaced)?), quoted(name)))
}

impl Table {
    /// Creates it if need be, and fails unless it can take rows of `layout`.
    pub async fn open(connection: &mut PgConnection, layout: &Layout) -> Result<Self, Trouble> {
        let (schema, name) = locate(connection, &layout.table).await?;
        let name = format!("{schema}.{name}");
        let mut definition =
            joined(&layout.fields, ", ", |(field, kind)| format!("{} {kind}", quoted(field)));
        if !layout.key.is_empty() {
            definition += &format!(", PRIMARY KEY ({})", joined(&layout.key, ", ", |field| quoted(field)));
        }
        let is_new = ensure(connection, &name, &definition).await?;
        let targets = targets(connection, &name, layout).await?;
        let table =
            Self { upsert: upsert(&name, &targets), delete: delete(&name, &targets), schema, name, is_new };
        // Planning them checks the rights and the unique index.
        for statement in [&table.upsert].into_iter().chain(layout.has_deletes.then_some(&table.delete)) {
            query(AssertSqlSafe(format!("EXPLAIN {statement}"))).bind("[]").execute(&mut *connection).await?;
        }
        Ok(table)
    }

    /// Applies `changes` in order. Those that the table refuses go to [`REJECTS`], and their reasons are returned.
    pub async fn write(
        &self,
        connection: &mut PgConnection,
        changes: &[Change<'_>],
    ) -> sqlx::Result<Vec<String>> {
        let mut waiting: Vec<&[Change]> = changes.chunks(MOST_STATEMENT_ROWS).rev().collect();
        let (mut reasons, mut records) = (Vec::new(), Vec::<String>::new());
        while let Some(part) = waiting.pop() {
            let bytes: usize = part.iter().map(|change| change.row.unwrap_or_default().len()).sum();
            let fits = bytes <= MOST_STATEMENT_BYTES || part.len() == 1;
            match (if fits { self.attempt(connection, part).await? } else { Some(String::new()) }, part) {
                (None, _) => {}
                (Some(reason), [Change { key, row }]) => {
                    reasons.push(if row.is_some() { reason } else { format!("cannot delete it: {reason}") });
                    records.push(String::from_utf8_lossy(row.or(*key).unwrap_or_default()).into_owned());
                }
                (Some(_), _) => waiting.extend([&part[part.len() / 2..], &part[..part.len() / 2]]),
            }
        }
        if !reasons.is_empty() {
            // A row may have been refused for a character that the database lacks.
            let is_utf8 = query_scalar::<_, bool>("SELECT getdatabaseencoding() = 'UTF8'");
            if !is_utf8.fetch_one(&mut *connection).await? {
                records.iter_mut().for_each(|record| *record = in_ascii(record));
            }
            let rejects = format!("{}.{REJECTS}", self.schema);
            ensure(
                connection,
                &rejects,
                "at timestamptz DEFAULT now(), target text, reason text, record text",
            )
            .await?;
            let insert = format!(
                "INSERT INTO {rejects} (target, reason, record) SELECT $1::regclass, * FROM unnest($2, $3)"
            );
            query(AssertSqlSafe(insert))
                .bind(&self.name)
                .bind(&reasons)
                .bind(&records)
                .execute(connection)
                .await?;
        }
        Ok(reasons)
    }

    /// Leaves nothing behind if one of them is refused, and then says why.
    async fn attempt(
        &self,
        connection: &mut PgConnection,
        changes: &[Change<'_>],
    ) -> sqlx::Result<Option<String>> {
        // One statement may touch a row only once, so each key's last change stands for all.
        let mut seen = HashSet::new();
        let mut last: Vec<_> =
            changes.iter().rev().filter(|it| it.key.is_none_or(|key| seen.insert(key))).collect();
        last.reverse();
        let deletes: Vec<_> = last.iter().filter(|it| it.row.is_none()).filter_map(|it| it.key).collect();
        let upserts: Vec<_> = last.iter().filter_map(|it| it.row).collect();
        raw_sql("SAVEPOINT part").execute(&mut *connection).await?;
        for (statement, objects) in [(&self.delete, deletes), (&self.upsert, upserts)] {
            if objects.is_empty() {
                continue;
            }
            let list = format!("[{}]", String::from_utf8_lossy(&objects.join(&b',')));
            if let Err(error) = query(AssertSqlSafe(&**statement)).bind(list).execute(&mut *connection).await
            {
                let reason = fault_of_a_row(&error).ok_or(error)?;
                raw_sql("ROLLBACK TO part; RELEASE part").execute(connection).await?;
                return Ok(Some(reason));
            }
        }
        raw_sql("RELEASE part").execute(connection).await.map(|_| None)
    }
}

/// The same JSON, in characters that every encoding has.
fn in_ascii(json: &str) -> String {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(spell).collect()
}

fn rows_of<'a>(targets: impl IntoIterator<Item = &'a Target>) -> String {
    let fields = joined(targets, ", ", |it| it.declaration.clone());
    format!("json_to_recordset($1::json) AS given({fields})")
}

fn upsert(table: &str, targets: &[Target]) -> String {
    let (key, rest): (Vec<_>, Vec<_>) = targets.iter().partition(|it| it.is_key);
    let [columns, key] = [targets.iter().collect(), key].map(|all| joined(all, ", ", |it| it.column.clone()));
    let conflict = match (key.is_empty(), joined(rest, ", ", |it| format!("{0} = excluded.{0}", it.column))) {
        (true, _) => String::new(),
        (false, updates) if updates.is_empty() => format!(" ON CONFLICT ({key}) DO NOTHING"),
        (false, updates) => format!(" ON CONFLICT ({key}) DO UPDATE SET {updates}"),
    };
    let values = joined(targets, ", ", |it| it.value.clone());
    format!("INSERT INTO {table} ({columns}) SELECT {values} FROM {}{conflict}", rows_of(targets))
}

fn delete(table: &str, targets: &[Target]) -> String {
    let key = || targets.iter().filter(|it| it.is_key);
    let matches = joined(key(), " AND ", |it| format!("stored.{} = {}", it.column, it.value));
    format!("DELETE FROM {table} AS stored USING {} WHERE {matches}", rows_of(key()))
}
