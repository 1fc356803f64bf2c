//! Times as text. Every data set's clock starts at the beginning of 2026 in UTC.

use crate::digits::push_padded;

const MILLIS_A_DAY: u64 = 86_400_000;
const FIRST_YEAR: u64 = 2026;

/// Appends the time that is `millis` after the start, as RFC 3339.
pub fn push_time(out: &mut Vec<u8>, millis: u64) {
    push_with(out, millis, b'T', b'.');
    out.push(b'Z');
}

pub fn push_log4j_time(out: &mut Vec<u8>, millis: u64) {
    push_with(out, millis, b' ', b',');
}

fn push_with(out: &mut Vec<u8>, millis: u64, before_hour: u8, before_millis: u8) {
    // The calendar repeats every 400 years.
    const DAYS_A_CYCLE: u64 = 146_097;
    let days = millis / MILLIS_A_DAY;
    let (mut year, mut month, mut day) = (FIRST_YEAR + days / DAYS_A_CYCLE * 400, 1, days % DAYS_A_CYCLE);
    while day >= days_in(year, month) {
        day -= days_in(year, month);
        (year, month) = (year + month / 12, month % 12 + 1);
    }
    let seconds = millis % MILLIS_A_DAY / 1000;
    for (value, width, after) in [
        (year, 4, b'-'),
        (month, 2, b'-'),
        (day + 1, 2, before_hour),
        (seconds / 3600, 2, b':'),
        (seconds / 60 % 60, 2, b':'),
        (seconds % 60, 2, before_millis),
    ] {
        push_padded(out, value, width);
        out.push(after);
    }
    push_padded(out, millis % 1000, 3);
}

fn days_in(year: u64, month: u64) -> u64 {
    let every = |years| year.is_multiple_of(years);
    match month {
        2 => 28 + u64::from(every(4) && (!every(100) || every(400))),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_knows_years_and_leap_days() {
        let mut text = Vec::new();
        push_time(&mut text, (2 * 365 + 59) * MILLIS_A_DAY + 3_723_004);
        assert_eq!(text, b"2028-02-29T01:02:03.004Z");
    }
}
