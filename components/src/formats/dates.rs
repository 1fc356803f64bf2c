//! Dates and instants from text. ISO 8601 is tried first, and other spellings cost only those who use them.

use std::sync::LazyLock;

use arrow::compute::kernels::cast_utils::string_to_datetime;
use chrono::format::{Parsed, parse};
use chrono::{Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc, Weekday};
use regex::Regex;

use super::iso;
use super::notation::{DateOrder, EpochUnit, Notation, TimeFormat};
use super::scalars::{quoted, scaled};

/// A date in any spelling, and then a time of day with its offset.
static WITH_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?ix) ^(.+?) (?:T|:|,?\s+(?:at\s+)?)
        ([0-9]{1,2}) : ([0-9]{2}) (?: :([0-9]{2}) (?:[.,]([0-9]{1,9}))? )? \s* (?:([ap])\.?m\.?)?
        \s* (?:Z|UTC|GMT)? (?:([+-])([0-9]{1,2}):?([0-5][0-9])?)? $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The time as written, and its offset from UTC in seconds.
type Written = (NaiveDateTime, i32);

/// Days since 1970. A time of day must be midnight, as spreadsheets and databases add it.
pub fn date(text: &str, notation: &Notation) -> Result<i32, String> {
    let text = text.trim();
    let written =
        match by_pattern(text, notation).or_else(|| Some((iso::read_date(text.as_bytes())?.into(), 0))) {
            None if notation.time_formats.is_empty() => spelt_out(text, notation.date_order)?,
            written => written,
        };
    match written {
        Some((time, _)) if time.time() == NaiveTime::MIN => Ok(time.date().to_epoch_days()),
        Some(_) => Err(format!("{} has a time of day; declare the field as a timestamp", quoted(text))),
        None if is_serial(text) => Err(serial(text, "")),
        None => Err(unknown(text, "a date such as 2024-01-31", notation)),
    }
}

/// Microseconds since 1970. A time with no offset is in UTC.
pub fn timestamp(text: &str, notation: &Notation) -> Result<i64, String> {
    let text = text.trim();
    let micros = |(time, offset): Written| time.and_utc().timestamp_micros() - i64::from(offset) * 1_000_000;
    if let Some(written) = by_pattern(text, notation) {
        return Ok(micros(written));
    }
    // Arrow would take a zone's name too, and guess in the hour that the end of summer time repeats.
    if let [_, _, _, _, b'-', .., b'0'..=b'9'] | [_, _, _, _, b'-', .., b'0'..=b'9', b'Z' | b'z'] =
        text.as_bytes()
    {
        // Java and Python logs have a comma before the milliseconds.
        let pointed = (text.as_bytes().get(19) == Some(&b',')).then(|| text.replacen(',', ".", 1));
        if let Ok(instant) = string_to_datetime(&Utc, pointed.as_deref().unwrap_or(text)) {
            return Ok(instant.timestamp_micros());
        }
    }
    if let Some(millionths) =
        text.parse::<i64>().map(|it| i128::from(it) * 1_000_000).ok().or_else(|| scaled(text, 38, 6))
    {
        return epoch(text, millionths, notation);
    }
    let written = if notation.time_formats.is_empty() { spelt_out(text, notation.date_order)? } else { None };
    written.map(micros).ok_or_else(|| unknown(text, "a timestamp such as 2024-01-31T12:00:00Z", notation))
}

/// Whether it could be the days by which a spreadsheet stores a date of our times.
fn is_serial(text: &str) -> bool {
    text.parse().is_ok_and(|days: f64| (20_000.0..80_000.0).contains(&days))
}

/// Spreadsheets count from 1900 or from 1904, and the number does not say which.
fn serial(text: &str, otherwise: &str) -> String {
    format!(
        "{} may be a spreadsheet's day number: format the column as dates and save it again{otherwise}",
        quoted(text)
    )
}

fn unknown(text: &str, expected: &str, notation: &Notation) -> String {
    match notation.time_formats.is_empty() {
        true => format!("{} is not {expected}; `time_format` can describe another spelling", quoted(text)),
        false => format!("{} neither fits `time_format` nor is {expected}", quoted(text)),
    }
}

/// With no unit given, a count is read in the one unit that puts it between 1973 and 2286.
fn epoch(text: &str, millionths: i128, notation: &Notation) -> Result<i64, String> {
    const YEARS_1_TO_9999: std::ops::Range<i128> = -62_135_596_800_000_000..253_402_300_800_000_000;
    if let Some(EpochUnit(per_second)) = notation.epoch_unit {
        let micros = Some(millionths.div_euclid(per_second)).filter(|it| YEARS_1_TO_9999.contains(it));
        let beyond = || format!("{} is outside the years 1 to 9999; check `epoch_unit`", quoted(text));
        return micros.map(|micros| micros as i64).ok_or_else(beyond);
    }
    if !notation.time_formats.is_empty() {
        return Err(format!("{} does not fit `time_format`; for a count, set `epoch_unit`", quoted(text)));
    }
    if is_serial(text) {
        return Err(serial(text, "; if it counts seconds, ms or µs since 1970, set `epoch_unit`"));
    }
    let plausible = 100_000_000_000_000..10_000_000_000_000_000;
    let mut readings =
        [1, 1_000, 1_000_000, 1_000_000_000].into_iter().map(|per_second| millionths / per_second);
    readings.find(|micros| plausible.contains(micros)).map(|micros| micros as i64).ok_or_else(|| {
        format!(
            "{} could count seconds, ms or µs since 1970; set `epoch_unit`, or `time_format`",
            quoted(text)
        )
    })
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

fn calendar(year: u32, month: u32, day: u32) -> Option<NaiveDate> {
    NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| (1000..=9999).contains(&year))
}

fn by_pattern(text: &str, notation: &Notation) -> Option<Written> {
    notation.time_formats.iter().find_map(|TimeFormat(items)| {
        let mut parsed = Parsed::new();
        parse(&mut parsed, text, items.iter()).ok()?;
        let offset = parsed.offset().unwrap_or(0);
        let time = match parsed.hour_mod_12().is_some() || parsed.timestamp().is_some() {
            true => parsed.to_naive_datetime_with_offset(offset).ok()?,
            false => parsed.to_naive_date().ok()?.into(),
        };
        (time.year() >= 1000).then_some((time, offset))
    })
}

fn spelt_out(text: &str, order: Option<DateOrder>) -> Result<Option<Written>, String> {
    let Some(parts) = WITH_TIME.captures(text) else {
        return Ok(day(text, order)?.map(|day| (day.into(), 0)));
    };
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let value = |index| number(part(index)).unwrap_or(0);
    let hour = match (part(6), value(2)) {
        ("", hour) => hour,
        ("a" | "A", hour @ 1..=12) => hour % 12,
        (_, hour @ 1..=12) => hour % 12 + 12,
        _ => return Ok(None),
    };
    let nanos = value(5) * 10u32.pow(9 - part(5).len() as u32);
    let time = NaiveTime::from_hms_nano_opt(hour, value(3), value(4), nanos).filter(|_| value(8) < 24);
    let offset = TimeDelta::minutes(i64::from(value(8) * 60 + value(9))).num_seconds() as i32;
    let offset = if part(7) == "-" { -offset } else { offset };
    Ok(day(part(1), order)?.zip(time).map(|(day, time)| (day.and_time(time), offset)))
}

fn day(text: &str, order: Option<DateOrder>) -> Result<Option<NaiveDate>, String> {
    let words = text.split([' ', ',', '-', '/', '.']).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.skip_while(|word| word.parse::<Weekday>().is_ok()).take(4).collect();
    let month = |word: &str| word.parse::<Month>().ok().map(|month| month.number_from_month());
    let of = |year: &str, month: Option<u32>, day: &str| {
        let day = ["st", "nd", "rd", "th"].iter().find_map(|end| day.strip_suffix(end)).unwrap_or(day);
        calendar(number(year)?, month?, number(day)?)
    };
    Ok(match words[..] {
        [packed] if packed.len() == 8 && (packed.starts_with("19") || packed.starts_with("20")) => {
            number(packed).and_then(|it| calendar(it / 10_000, it / 100 % 100, it % 100))
        }
        [year, middle, day] if year.len() == 4 && number(year).is_some() => {
            of(year, number(middle).or(month(middle)), day)
        }
        [_, _, year] if year.len() == 2 && number(year).is_some() => {
            let fix = "set `time_format`, such as '%d/%m/%y' or '%m/%d/%y'";
            return Err(format!("{} does not show which part is the year; {fix}", quoted(text)));
        }
        [name, day, year] | [day, name, year] if month(name).is_some() => of(year, month(name), day),
        [first, second, year] => {
            // Nobody puts the month first with dots.
            let order = order.or(text.contains('.').then_some(DateOrder::DayFirst));
            let only_with =
                |order| Err(format!("{} is a date only with `date_order: {order}`", quoted(text)));
            match (order, of(year, number(second), first), of(year, number(first), second)) {
                (Some(DateOrder::DayFirst), None, Some(_)) => return only_with("mdy"),
                (Some(DateOrder::MonthFirst), Some(_), None) => return only_with("dmy"),
                (Some(DateOrder::DayFirst), day, _) | (Some(DateOrder::MonthFirst), _, day) => day,
                (None, Some(one), Some(other)) if one != other => {
                    return Err(format!(
                        "{} is {one} with `date_order: dmy` and {other} with `date_order: mdy`; set one of them",
                        quoted(text)
                    ));
                }
                (None, one, other) => one.or(other),
            }
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_day_has_many_spellings() {
        let spellings = "2024-01-31|2024/1/31|20240131|31.01.2024|31/01/2024|1/31/2024|31-Jan-2024|\
                         January 31st, 2024|Wed, 31 Jan 2024|2024-01-31 00:00:00|2024-01-31T00:00:00Z";
        for text in spellings.split('|') {
            assert_eq!(date(text, &Notation::default()), Ok(19_753), "{text}");
        }
        for text in ["2024-02-30", "31/01/24", "45322", "2024-01-31 12:00", "13/13/2024", "é024-01-3", ""] {
            assert!(date(text, &Notation::default()).is_err(), "{text}");
        }
    }

    #[test]
    fn the_wrong_order_names_the_right_one() {
        let notation = Notation { date_order: Some(DateOrder::DayFirst), ..Notation::default() };
        assert!(timestamp("3/31/2026 1:31 PM", &notation).unwrap_err().ends_with("`date_order: mdy`"));
    }

    #[test]
    fn noon_and_midnight_are_twelve_o_clock() {
        let read = |text| timestamp(text, &Notation::default());
        assert_eq!(["1/1/1970 12:00 AM", "1/1/1970 12:00 pm"].map(read), [0, 43_200_000_000].map(Ok));
        assert!(read("1/1/1970 13:00 PM").is_err());
    }

    #[test]
    fn a_named_zone_is_refused() {
        let read = |text| timestamp(text, &Notation::default());
        assert_eq!(
            ["1970-01-01 00:00:00 UTC", "1970-01-01T00:00:00Z", "1970-01-01"].map(read),
            [0; 3].map(Ok)
        );
        for text in ["2024-10-27 02:30:00 Europe/Oslo", "2024-07-01 10:00:00 CET", "1/1/1970 10:00 EST"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
