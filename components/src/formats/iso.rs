//! Dates and instants as machines usually spell them: `2024-01-31` and `2024-01-31T12:00:00.123Z`.

use std::io::Write;

use chrono::{DateTime, Datelike, NaiveDate, SecondsFormat};

const DAY_MICROS: i64 = 86_400_000_000;

#[inline(always)]
fn number(digits: &[u8]) -> Option<u32> {
    digits
        .iter()
        .try_fold(0, |value, digit| digit.is_ascii_digit().then(|| 10 * value + u32::from(digit - b'0')))
}

#[inline]
pub fn read_date(text: &[u8]) -> Option<NaiveDate> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    NaiveDate::from_ymd_opt(number(&text[..4])? as i32, number(&text[5..7])?, number(&text[8..10])?)
}

/// Days since 1970.
#[inline]
pub fn read_days(text: &str) -> Option<i32> {
    read_date(text.as_bytes()).map(|day| day.to_epoch_days())
}

/// Microseconds since 1970.
#[inline]
pub fn read_instant(text: &str) -> Option<i64> {
    let (date, time) = text.as_bytes().split_at_checked(10)?;
    let [b'T', _, _, b':', b'0'..=b'5', _, b':', b'0'..=b'5', _, fraction @ .., b'Z'] = time else {
        return None;
    };
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=6).contains(&digits.len()) => {
            number(digits)? * 10u32.pow(6 - digits.len() as u32)
        }
        _ => return None,
    };
    let hour = number(&time[1..3]).filter(|hour| *hour < 24)?;
    let seconds = (60 * hour + number(&time[4..6])?) * 60 + number(&time[7..9])?;
    Some(
        i64::from(read_date(date)?.to_epoch_days()) * DAY_MICROS
            + i64::from(seconds) * 1_000_000
            + i64::from(micros),
    )
}

/// RFC 3339 in UTC, with no, three or six decimals. Beyond the calendar it is the count itself.
pub fn write_instant(micros: i64, out: &mut Vec<u8>) {
    let day = NaiveDate::from_epoch_days(micros.div_euclid(DAY_MICROS) as i32);
    let Some(day) = day.filter(|day| (0..=9999).contains(&day.year())) else {
        let far =
            DateTime::from_timestamp_micros(micros).map(|it| it.to_rfc3339_opts(SecondsFormat::AutoSi, true));
        let _ = write!(out, "{}", far.unwrap_or_else(|| micros.to_string()));
        return;
    };
    let (year, within_day) = (day.year() as u32, micros.rem_euclid(DAY_MICROS));
    let (seconds, fraction) = ((within_day / 1_000_000) as u32, (within_day % 1_000_000) as u32);
    let date = [(0, year / 100), (2, year), (5, day.month()), (8, day.day())];
    let time = [(11, seconds / 3600), (14, seconds / 60 % 60), (17, seconds % 60)];
    let mut text = *b"0000-00-00T00:00:00.000000";
    for pairs in [&date[..], &time, &[(20, fraction / 10_000), (22, fraction / 100), (24, fraction)]] {
        for &(at, pair) in pairs {
            (text[at], text[at + 1]) = (b'0' + (pair / 10 % 10) as u8, b'0' + (pair % 10) as u8);
        }
    }
    let unneeded = if fraction == 0 { 7 } else { 3 * usize::from(fraction.is_multiple_of(1000)) };
    out.extend_from_slice(&text);
    out.truncate(out.len() - unneeded);
    out.push(b'Z');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instants_are_written_and_read_as_chrono_does() {
        let spread = (-4000..9000).map(|step| step * 31_415_926_535_897_i64);
        for micros in spread.flat_map(|it| [it, it / 1000 * 1000, it / 1_000_000 * 1_000_000]) {
            let (instant, mut written) = (DateTime::from_timestamp_micros(micros).unwrap(), Vec::new());
            let expected = instant.to_rfc3339_opts(SecondsFormat::AutoSi, true);
            write_instant(micros, &mut written);
            assert_eq!(written, expected.as_bytes());
            assert_eq!(read_instant(&expected), (0..=9999).contains(&instant.year()).then_some(micros));
        }
    }

    #[test]
    fn other_spellings_are_left_to_the_general_reader() {
        let times = [
            "24:00:00Z",
            "12:60:00Z",
            "12:00:60Z",
            "12:00:00",
            "12:00:00.Z",
            "12:00:00.1234567Z",
            "1x:00:00Z",
        ];
        assert_eq!(times.map(|time| read_instant(&format!("2024-01-31T{time}"))), [None; 7]);
        assert_eq!(["2023-02-29", "2024-+1-01", "-999-01-01", "2024-01-é"].map(read_days), [None; 4]);
        assert_eq!(read_days("0001-01-01"), Some(-719_162));
    }
}
