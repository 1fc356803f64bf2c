//! Which column each field goes to. What would have every row refused is found before any is written.

use orientstream_runtime::Failure;
use sqlx::{PgConnection, query_as};

use super::record::Layout;
use super::session::Trouble;
use crate::shape::find_name;

/// A column's name, its type, that type's category, and whether nothing but the sink can give it the value it needs.
type Column = (String, String, String, bool);

const CATALOGUE: &str = "SELECT attname::text, format_type(atttypid, atttypmod), typcategory::text, \
    attnotnull AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL AND relkind = 'r' AND NOT relhasrules \
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = attrelid AND NOT tgisinternal) \
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_class c ON c.oid = attrelid \
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";

/// A field and its column, as SQL text.
pub struct Target {
    pub column: String,
    /// The field and its type in the row `given`.
    pub declaration: String,
    /// What the column gets of that row.
    pub value: String,
    pub is_key: bool,
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// `table` is quoted.
pub async fn targets(
    connection: &mut PgConnection,
    table: &str,
    layout: &Layout,
) -> Result<Vec<Target>, Trouble> {
    let columns: Vec<Column> = query_as(CATALOGUE).bind(table).fetch_all(connection).await?;
    let found = match_fields(&columns, layout);
    Ok(found.map_err(|why| Failure::lasting(format!("table `{}` {why}", layout.table)))?)
}

fn match_fields(columns: &[Column], layout: &Layout) -> Result<Vec<Target>, String> {
    let names = || columns.iter().map(|(name, ..)| name.as_str());
    let mut targets = Vec::new();
    for (field, own) in &layout.fields {
        let Some((column, kind, category, _)) = find_name(names(), field).map(|found| &columns[found]) else {
            return Err(format!(
                "has no column `{field}`, but only {}; add it, or leave the field out with a `select` bolt",
                Vec::from_iter(names()).join(", ")
            ));
        };
        if never_fits(own, kind, category) {
            return Err(format!(
                "has `{column}` as {kind}, and the field is {own}; change the column's type, or cast the field with \
                 a `select` bolt"
            ));
        }
        let (is_key, field) = (layout.key.contains(field), quoted(field));
        // Text is parsed, as by an INSERT. The server would otherwise store it as one JSON string.
        let (declaration, value) = match (own.as_str(), kind.as_str()) {
            ("text", "json" | "jsonb") => (format!("{field} text"), format!("given.{field}::{kind}")),
            _ => (format!("{field} {kind}"), format!("given.{field}")),
        };
        targets.push(Target { column: quoted(column), declaration, value, is_key });
    }
    let is_written = |name: &str| targets.iter().any(|target| target.column == quoted(name));
    match columns.iter().find(|(name, .., is_required)| *is_required && !is_written(name)) {
        Some((name, ..)) => Err(format!(
            "needs a value for its column `{name}`; give that a default, or add the field with a `select` bolt"
        )),
        None => Ok(targets),
    }
}

/// Whether a column refuses the text of every value of the type `own`. `N` is for numbers, `B` for booleans and `D`
/// for dates and times.
fn never_fits(own: &str, kind: &str, category: &str) -> bool {
    let is_whole = |kind| matches!(kind, "smallint" | "integer" | "bigint");
    let is_decimal = own.starts_with("numeric");
    let has_point = own == "double precision" || is_decimal && !own.ends_with(", 0)");
    match category {
        _ if own == "text" => false,
        "N" if has_point => is_whole(kind),
        "N" => !is_whole(own) && !is_decimal,
        "B" => own != "boolean" && !is_whole(own),
        "D" => !matches!(own, "date" | "timestamptz"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_type_that_no_value_fits_is_refused() {
        for (own, kind, category, is_refused) in [
            ("double precision", "integer", "N", true),
            ("numeric(9, 2)", "bigint", "N", true),
            ("timestamptz", "bigint", "N", true),
            ("bigint", "timestamp with time zone", "D", true),
            ("jsonb", "boolean", "B", true),
            ("double precision", "numeric(5,1)", "N", false),
            ("numeric(9, 0)", "bigint", "N", false),
            ("bigint", "smallint", "N", false),
            ("integer", "boolean", "B", false),
            ("timestamptz", "date", "D", false),
            ("text", "integer", "N", false),
            ("jsonb", "integer[]", "A", false),
        ] {
            assert_eq!(never_fits(own, kind, category), is_refused, "{own} into {kind}");
        }
    }
}
