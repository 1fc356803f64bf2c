//! Single values from text. A value that could mean two things is an error that says so.

use arrow::compute::kernels::cast_utils::{parse_decimal, string_to_datetime};
use arrow::datatypes::Decimal128Type;
use chrono::{Datelike, NaiveDate, Utc};

const DAYS_FROM_YEAR_ONE_TO_1970: i32 = 719_163;

/// The value as a message quotes it.
pub fn quoted(text: &str) -> String {
    let start: String = text.chars().take(40).collect();
    format!("`{start}{}`", if start.len() < text.len() { "…" } else { "" })
}

pub fn integer(text: &str) -> Result<i64, String> {
    let text = text.trim();
    if let Ok(value) = text.parse() {
        return Ok(value);
    }
    // `12.0` and `1e3` are whole numbers too, and must not be rounded on the way through a float.
    const SCALE: i128 = 10i128.pow(18);
    match scaled(text, 38, 18).filter(|value| value % SCALE == 0).map(|value| i64::try_from(value / SCALE)) {
        Some(Ok(value)) => Ok(value),
        _ if text.parse::<f64>().is_ok_and(|value| value.abs() >= 9e18) => {
            Err(format!("{} is too large for int64", quoted(text)))
        }
        _ => Err(format!("{} is not a whole number", quoted(text))),
    }
}

pub fn float(text: &str) -> Result<f64, String> {
    text.trim().parse().map_err(|_| format!("{} is not a number", quoted(text)))
}

fn scaled(text: &str, precision: u8, scale: i8) -> Option<i128> {
    let plausible = text.len() <= 100 && text.parse::<f64>().is_ok_and(f64::is_finite);
    plausible.then(|| parse_decimal::<Decimal128Type>(text, precision, scale).ok()).flatten()
}

/// Digits past the scale are rounded half away from zero, as SQL's cast does.
pub fn decimal(text: &str, precision: u8, scale: i8) -> Result<i128, String> {
    scaled(text.trim(), precision, scale).ok_or_else(|| match float(text) {
        Ok(_) => format!("{} does not fit decimal({precision}, {scale})", quoted(text)),
        Err(not_a_number) => not_a_number,
    })
}

pub fn boolean(text: &str) -> Result<bool, String> {
    let is_one_of = |names: [&str; 3]| names.iter().any(|name| name.eq_ignore_ascii_case(text.trim()));
    match () {
        () if is_one_of(["true", "yes", "1"]) => Ok(true),
        () if is_one_of(["false", "no", "0"]) => Ok(false),
        () => Err(format!("{} is neither true nor false", quoted(text))),
    }
}

/// Days since 1970.
pub fn date(text: &str) -> Result<i32, String> {
    let day = NaiveDate::parse_from_str(text.trim(), "%Y-%m-%d").ok().filter(|day| day.year() >= 1000);
    let day = day.ok_or_else(|| format!("{} is not a date such as 2024-01-31", quoted(text)))?;
    Ok(day.num_days_from_ce() - DAYS_FROM_YEAR_ONE_TO_1970)
}

/// Microseconds since 1970. A time with no offset is in UTC.
pub fn timestamp(text: &str) -> Result<i64, String> {
    let text = text.trim();
    if let Ok(instant) = string_to_datetime(&Utc, text) {
        return Ok(instant.timestamp_micros());
    }
    match scaled(text, 38, 6) {
        Some(millionths) => epoch(millionths).ok_or_else(|| {
            format!("{} could count seconds, ms or µs since 1970: write it as RFC 3339", quoted(text))
        }),
        None => Err(format!("{} is not a timestamp such as 2024-01-31T12:00:00Z", quoted(text))),
    }
}

/// Reads a count since 1970 in the one unit that puts it between 1973 and 2286.
fn epoch(millionths: i128) -> Option<i64> {
    let plausible = 100_000_000_000_000..10_000_000_000_000_000;
    let readings = [1, 1_000, 1_000_000, 1_000_000_000].map(|per_second| millionths / per_second);
    readings.into_iter().find(|micros| plausible.contains(micros)).map(|micros| micros as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_numbers_stay_exact_however_they_are_spelt() {
        assert_eq!(
            ["9007199254740993", " 12.0", "1e3"].map(integer),
            [9_007_199_254_740_993, 12, 1000].map(Ok)
        );
        assert_eq!(integer("1.5").unwrap_err(), "`1.5` is not a whole number");
        assert_eq!(
            integer("9223372036854775808").unwrap_err(),
            "`9223372036854775808` is too large for int64"
        );
    }

    #[test]
    fn decimals_round_half_away_from_zero() {
        assert_eq!(
            ["1.005", "-1.005", "1.004", "1e2"].map(|text| decimal(text, 5, 2)),
            [101, -101, 100, 10_000].map(Ok)
        );
        assert!(
            decimal("1000", 5, 2).is_err() && decimal("999.999", 5, 2).is_err() && decimal("", 5, 2).is_err()
        );
    }

    #[test]
    fn one_instant_has_many_spellings() {
        let spellings =
            ["2023-11-14T22:13:20Z", "2023-11-15T03:43:20+05:30", "2023-11-14 22:13:20", "1700000000"];
        for text in spellings.into_iter().chain(["1700000000000", "1700000000000000", "1700000000.0"]) {
            assert_eq!(timestamp(text), Ok(1_700_000_000_000_000), "{text}");
        }
        assert!(timestamp("12345").unwrap_err().contains("seconds, ms or µs"));
    }
}
