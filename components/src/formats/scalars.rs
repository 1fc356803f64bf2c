//! Single values from text. A value that could mean two things is an error that says so.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::Decimal128Type;

/// A user's text in a message: short, and with nothing that a terminal would act on.
pub fn quoted(text: &str) -> String {
    let start: String = text.chars().take(60).map(|it| if it.is_control() { ' ' } else { it }).collect();
    format!("`{start}{}`", if text.chars().nth(60).is_some() { "…" } else { "" })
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

pub fn scaled(text: &str, precision: u8, scale: i8) -> Option<i128> {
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
}
