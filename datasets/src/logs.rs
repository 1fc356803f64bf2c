//! A web service's log, in order of time from the start of 2026.

use crate::Generator;
use crate::digits::{push_number, push_padded};
use crate::random::Random;

pub const FIELDS: &[(&str, &str)] = &[
    ("timestamp", "timestamp"),
    ("severity", "string"),
    ("code", "int64"),
    ("host", "string"),
    ("duration_ms", "int64"),
    ("message", "string"),
];

const CODES: u64 = 200;
const FIRST_CODE: u64 = 100;
const HOSTS: u64 = 40;
const MILLIS_A_DAY: u64 = 86_400_000;

const ROUTINE: &[&str] = &[
    "request served from the cache for user ",
    "session renewed for user ",
    "payment authorised and queued for order ",
    r#"GET \"/api/v2/items\" answered for user "#,
];
const TROUBLE: &[&str] = &[
    "upstream timed out, retrying request ",
    "connection reset by peer during request ",
    "pool exhausted, no connection for request ",
];

pub struct Logs {
    random: Random,
    codes: u64,
    clock: Clock,
}

impl Logs {
    pub fn new(seed: u64, keys: Option<u64>) -> Self {
        // Every code must fit an int64.
        let codes = keys.unwrap_or(CODES).min(i64::MAX as u64 - FIRST_CODE);
        Self { random: Random::new(seed), codes, clock: Clock { year: 2026, month: 1, day: 1, millis: 0 } }
    }
}

impl Generator for Logs {
    fn write_next(&mut self, out: &mut Vec<u8>) {
        let Self { random, codes, clock } = self;
        let (severity, messages) = match random.below(100) {
            0..8 => ("error", TROUBLE),
            8..25 => ("warning", TROUBLE),
            25..40 => ("debug", ROUTINE),
            _ => ("info", ROUTINE),
        };
        clock.advance(random.below(20));
        out.extend_from_slice(br#"{"timestamp":""#);
        clock.write(out);
        out.extend_from_slice(br#"","severity":""#);
        out.extend_from_slice(severity.as_bytes());
        out.extend_from_slice(br#"","code":"#);
        push_number(out, FIRST_CODE + random.zipf(*codes) - 1);
        out.extend_from_slice(br#","host":"web-"#);
        push_padded(out, random.below(HOSTS), 2);
        out.extend_from_slice(br#"","duration_ms":"#);
        push_number(out, random.zipf(5000));
        out.extend_from_slice(br#","message":""#);
        out.extend_from_slice(random.pick(messages).as_bytes());
        push_number(out, random.below(1_000_000));
        out.extend_from_slice(br#""}"#);
    }
}

/// A time in UTC, kept as a date so that writing it takes no calendar arithmetic.
struct Clock {
    year: u64,
    month: u64,
    day: u64,
    millis: u64,
}

impl Clock {
    /// By at most a day.
    fn advance(&mut self, millis: u64) {
        self.millis += millis;
        if self.millis < MILLIS_A_DAY {
            return;
        }
        self.millis -= MILLIS_A_DAY;
        self.day += 1;
        if self.day > self.days_in_month() {
            self.day = 1;
            self.year += self.month / 12;
            self.month = self.month % 12 + 1;
        }
    }

    fn days_in_month(&self) -> u64 {
        let every = |years| self.year.is_multiple_of(years);
        match self.month {
            2 => 28 + u64::from(every(4) && (!every(100) || every(400))),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let seconds = self.millis / 1000;
        for (value, width, after) in [
            (self.year, 4, b'-'),
            (self.month, 2, b'-'),
            (self.day, 2, b'T'),
            (seconds / 3600, 2, b':'),
            (seconds / 60 % 60, 2, b':'),
            (seconds % 60, 2, b'.'),
            (self.millis % 1000, 3, b'Z'),
        ] {
            push_padded(out, value, width);
            out.push(after);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Dataset;
    use crate::tests::records;

    #[test]
    fn a_record_has_the_declared_fields_in_about_150_bytes() {
        for record in records(Dataset::Logs, 1, None, 500) {
            assert!((130..175).contains(&record.len()), "{record}");
            assert!(FIELDS.iter().all(|(name, _)| record.contains(&format!("\"{name}\":"))), "{record}");
        }
    }

    #[test]
    fn the_clock_knows_years_and_leap_days() {
        let mut clock = Clock { year: 2027, month: 12, day: 31, millis: 3_723_004 };
        (0..60).for_each(|_| clock.advance(MILLIS_A_DAY));
        let mut text = Vec::new();
        clock.write(&mut text);
        assert_eq!(text, b"2028-02-29T01:02:03.004Z");
    }
}
