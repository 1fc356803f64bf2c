//! A real DuckDB as the independent answer, and a comparison that does not mind how values are spelt.

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Running, Scratch, last_rows, parse_rows};

/// Where `cargo xtask test` puts it, within the user's cache folder.
const CACHED: &str = "orientstream/duckdb-1.5.6/duckdb_cli/duckdb";
const SETTINGS: &str = "SET autoinstall_known_extensions = false; SET TimeZone = 'UTC'; SET threads = 1;";

/// Floats may have been summed in another order.
const FLOAT_TOLERANCE: f64 = 1e-9;
/// A decimal is exact, but is read here as a float.
const DECIMAL_TOLERANCE: f64 = 1e-14;

/// Without DuckDB the test fails, since it would otherwise pass unrun.
fn program() -> PathBuf {
    let caches = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cached = caches.or_else(|| Some(env::home_dir()?.join(".cache"))).map(|caches| caches.join(CACHED));
    let program = env::var_os("ORIENTSTREAM_TEST_DUCKDB").map(PathBuf::from).or(cached);
    program
        .filter(|program| program.exists())
        .expect("this test needs DuckDB: run `cargo xtask test`, or set ORIENTSTREAM_TEST_DUCKDB")
}

/// Runs statements in the scratch folder and returns the rows that they select.
#[track_caller]
pub fn query(scratch: &Scratch, sql: &str) -> Vec<Value> {
    let mut command = Command::new(program());
    command.args(["-init", "/dev/null", "-batch", "-bail", "-jsonlines", "-c", SETTINGS, "-c", sql]);
    command.current_dir(scratch.path(""));
    let mut running = Running::start(command);
    running.close_input();
    parse_rows(running.wait().succeeds().stdout.trim())
}

/// The statement that loads a file of JSON lines as a table. Types are spelt as in a manifest, so
/// `Dataset::fields` can be passed. Any other type is taken to be DuckDB's own.
pub fn table(name: &str, path: &str, fields: &[(&str, &str)]) -> String {
    let column = |(name, kind): &(&str, &str)| match *kind {
        "float64" => format!("'{name}': 'double'"),
        "[string]" => format!("'{name}': 'string[]'"),
        kind => format!("'{name}': '{kind}'"),
    };
    let columns = fields.iter().map(column).collect::<Vec<_>>().join(", ");
    format!(
        "CREATE TABLE \"{name}\" AS FROM \
         read_json('{path}', format = 'newline_delimited', columns = {{{columns}}});\n"
    )
}

/// What an updating output comes to: each key's last row, less the deleted ones.
pub fn final_rows(rows: &[Value], key: &[&str]) -> Vec<Value> {
    last_rows(rows, key).into_values().collect()
}

/// Compares rows in any order. A field that is left out equals null.
#[track_caller]
pub fn assert_same_rows(found: &[Value], expected: &[Value]) {
    if let Some(difference) = difference(found, expected) {
        panic!("{difference}");
    }
}

/// What [`assert_same_rows`] would say, for a test that has more to add.
pub fn difference(found: &[Value], expected: &[Value]) -> Option<String> {
    const SHOWN: usize = 5;
    let mut buckets: HashMap<String, Vec<&Value>> = HashMap::new();
    expected.iter().for_each(|row| buckets.entry(outline(row)).or_default().push(row));
    let unmatched = |row: &&Value| !buckets.get_mut(&outline(row)).is_some_and(|rows| take(rows, row));
    let left: Vec<&Value> = found.iter().filter(unmatched).collect();
    // Nearly equal floats can round to different outlines.
    let mut missing: Vec<&Value> = buckets.into_values().flatten().collect();
    let extra: Vec<&Value> = left.into_iter().filter(|row| !take(&mut missing, row)).take(SHOWN).collect();
    let show = |rows: &[&Value]| rows.iter().take(SHOWN).map(|row| format!("\n  {row}")).collect::<String>();
    missing.sort_by_cached_key(|row| row.to_string());
    (!extra.is_empty() || !missing.is_empty()).then(|| {
        let counts = format!("found {} rows and expected {}", found.len(), expected.len());
        format!("{counts}\nfirst unexpected:{}\nfirst missing:{}", show(&extra), show(&missing))
    })
}

fn take(rows: &mut Vec<&Value>, wanted: &Value) -> bool {
    rows.iter().position(|row| same(row, wanted)).map(|at| rows.swap_remove(at)).is_some()
}

/// Text that equal values nearly always share.
fn outline(value: &Value) -> String {
    match value {
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            let mut parts: Vec<_> =
                present.map(|(name, value)| format!("{name}:{}", outline(value))).collect();
            parts.sort();
            parts.join(",")
        }
        Value::Array(items) => items.iter().map(outline).collect::<Vec<_>>().join(","),
        _ => match (number(value), value.as_str().and_then(instant)) {
            (Some(number), _) => format!("{:.8e}", number + 0.0),
            (_, Some(instant)) => instant,
            _ => value.to_string(),
        },
    }
}

fn same(a: &Value, b: &Value) -> bool {
    use Value::{Array, Number, Object, String};
    let close = |tolerance: f64| match (number(a), number(b)) {
        (Some(a), Some(b)) => (a - b).abs() <= tolerance * a.abs().max(b.abs()).max(1.0),
        _ => false,
    };
    match (a, b) {
        (Object(x), Object(y)) => x.keys().chain(y.keys()).all(|name| same(&a[name], &b[name])),
        (Array(x), Array(y)) => x.len() == y.len() && x.iter().zip(y).all(|(a, b)| same(a, b)),
        (String(x), String(y)) => x == y || instant(x).is_some_and(|x| Some(x) == instant(y)),
        (Number(x), Number(y)) if x.is_f64() || y.is_f64() => close(FLOAT_TOLERANCE),
        // DuckDB quotes decimals, and sums of integers.
        (Number(x), String(y)) | (String(y), Number(x)) => match (x.as_i128(), y.parse::<i128>()) {
            (Some(x), Ok(y)) => x == y,
            _ => close(DECIMAL_TOLERANCE),
        },
        _ => a == b,
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

/// One spelling for a time in UTC, from RFC 3339's or DuckDB's.
fn instant(text: &str) -> Option<String> {
    let text = ["Z", "+00:00", "+00"].iter().find_map(|zone| text.strip_suffix(zone)).unwrap_or(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole = whole.replace(' ', "T");
    let pattern: String = whole.chars().map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    (pattern == "0000-00-00T00:00:00").then(|| format!("{whole}.{}", fraction.trim_end_matches('0')))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    #[ignore = "needs DuckDB: run cargo xtask test"]
    fn spelling_and_order_do_not_matter_but_values_do() {
        let scratch = Scratch::new();
        let row = json!({"at": "2026-01-01T00:00:01.500Z", "price": 400000.25, "n": 3, "x": 0.3});
        scratch.write("t.jsonl", format!("{row}\n{{}}\n"));
        let fields = [("at", "timestamp"), ("price", "decimal(15, 2)"), ("n", "int64"), ("x", "float64")];
        let load = table("t", "t.jsonl", &fields);
        let select = "SELECT \"at\", price, sum(n) AS n, x / 3 * 3.0000000001 AS x FROM t GROUP BY ALL";
        let expected = query(&scratch, &format!("{load}{select}"));
        assert_same_rows(&[json!({}), row.clone()], &expected);
        assert!(query(&scratch, "SELECT 1 WHERE false").is_empty());

        assert!(difference(&[row.clone(), row.clone()], &expected).is_some());
        let wrong =
            json!({"at": "2026-01-01T00:00:01.050Z", "price": 400000.2501, "n": 4, "x": 0.30001, "y": 1});
        for (name, value) in wrong.as_object().unwrap() {
            let mut changed = row.clone();
            changed[name] = value.clone();
            assert!(difference(&[json!({}), changed], &expected).is_some(), "{name}");
        }
    }
}
