//! Durations, rates and sizes as people write and read them. A number without its unit is an error.

use std::time::Duration;

const TIME_UNITS: &[(&[&str], f64)] = &[
    (&["us", "µs"], 1e-6),
    (&["ms"], 1e-3),
    (&["s", "sec", "second", "seconds"], 1.0),
    (&["m", "min", "minute", "minutes"], 60.0),
    (&["h", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86_400.0),
];
const SIZE_UNITS: &[(&[&str], f64)] = &[
    (&["b"], 1.0),
    (&["kb"], 1e3),
    (&["mb"], 1e6),
    (&["gb"], 1e9),
    (&["tb"], 1e12),
    (&["kib", "ki"], 1024.0),
    (&["mib", "mi"], 1_048_576.0),
    (&["gib", "gi"], 1_073_741_824.0),
    (&["tib", "ti"], 1_099_511_627_776.0),
];
/// Ten years: anything longer is a slip, and would overflow a clock.
const LONGEST_SECONDS: f64 = 3650.0 * 86_400.0;
const HIGHEST_RATE: f64 = 1e12;

fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end = text.find(|c: char| !(c.is_ascii_digit() || c == '.' || c == '_')).unwrap_or(text.len());
    let number: f64 = text[..end].replace('_', "").parse().ok()?;
    number.is_finite().then(|| (number, text[end..].trim()))
}

fn factor(units: &[(&[&str], f64)], name: &str) -> Option<f64> {
    let name = name.to_lowercase();
    units.iter().find(|(names, _)| names.contains(&name.as_str())).map(|(_, factor)| *factor)
}

/// Reads `250ms`, `1.5s`, `2m`, `1h` or `7d`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let (number, unit) = split_number(text)?;
    let seconds = number * factor(TIME_UNITS, unit)?;
    (seconds <= LONGEST_SECONDS).then(|| Duration::from_nanos((seconds * 1e9).round() as u64))
}

/// Reads `50000/s`, `50k/s`, `2M/s` or `90/min`, as records a second.
pub fn parse_rate(text: &str) -> Option<f64> {
    let (count, per) = text.split_once('/')?;
    let (number, suffix) = split_number(count)?;
    let multiple = match suffix {
        "" => 1.0,
        "k" | "K" => 1e3,
        "M" => 1e6,
        _ => return None,
    };
    Some(number * multiple / factor(TIME_UNITS, per.trim())?).filter(|rate| *rate <= HIGHEST_RATE)
}

/// Reads `512KiB`, `2GiB` or `100MB`.
pub fn parse_bytes(text: &str) -> Option<u64> {
    let (number, unit) = split_number(text)?;
    let bytes = number * factor(SIZE_UNITS, unit)?;
    (bytes < u64::MAX as f64).then_some(bytes as u64)
}

/// At most three significant digits before the point is reached, with no trailing zeros.
fn short(value: f64) -> String {
    let decimals = if value >= 100.0 {
        0
    } else if value >= 10.0 {
        1
    } else {
        2
    };
    let text = format!("{value:.decimals$}");
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

pub fn show_seconds(seconds: f64) -> String {
    if seconds < 1.0 { format!("{}ms", short(seconds * 1e3)) } else { format!("{}s", short(seconds)) }
}

pub fn show_rate(rate: f64) -> String {
    match rate {
        1e6.. => format!("{}M/s", short(rate / 1e6)),
        1e4.. => format!("{}k/s", short(rate / 1e3)),
        _ => format!("{}/s", short(rate)),
    }
}

pub fn show_bytes(bytes: u64) -> String {
    let units = [("GiB", 1u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
    let (unit, size) = units.into_iter().find(|(_, size)| bytes >= *size).unwrap_or(("B", 1));
    format!("{}{unit}", short(bytes as f64 / size as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_with_units_are_read() {
        assert_eq!(parse_duration("250ms"), Some(Duration::from_millis(250)));
        assert_eq!(parse_duration("1.5 min"), Some(Duration::from_secs(90)));
        assert_eq!(parse_rate("50_000/s"), Some(50_000.0));
        assert_eq!(parse_rate("120k / min"), Some(2000.0));
        assert_eq!(parse_bytes("2GiB"), Some(2 << 30));
    }

    #[test]
    fn bare_negative_ambiguous_and_huge_values_are_refused() {
        for text in ["250", "-1s", "1,5s", "s", "", "1e9d", "99999999999d", "1.2.3s"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
        for text in ["100", "50,000/s", "5m/s", "1/0"] {
            assert_eq!(parse_rate(text), None, "{text}");
        }
        assert_eq!(parse_bytes("2"), None);
    }

    #[test]
    fn values_are_shown_as_they_could_be_written() {
        assert_eq!(
            [show_seconds(0.25), show_rate(50_000.0), show_bytes(3 << 19)],
            ["250ms", "50k/s", "1.5MiB"]
        );
    }
}
