//! A web service's log, in order of time from the start of 2026.

use crate::Generator;
use crate::digits::{push_number, push_padded};
use crate::random::Random;
use crate::time::{push_log4j_time, push_time};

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
    millis: u64,
}

impl Logs {
    pub fn new(seed: u64, keys: Option<u64>) -> Self {
        // Every code must fit an int64.
        let codes = keys.unwrap_or(CODES).min(i64::MAX as u64 - FIRST_CODE);
        Self { random: Random::new(seed), codes, millis: 0 }
    }
}

impl Generator for Logs {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        let Self { random, codes, millis } = self;
        let (severity, messages) = match random.below(100) {
            0..8 => ("error", TROUBLE),
            8..25 => ("warning", TROUBLE),
            25..40 => ("debug", ROUTINE),
            _ => ("info", ROUTINE),
        };
        *millis += random.below(20);
        out.extend_from_slice(br#"{"timestamp":""#);
        push_time(out, *millis);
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
        true
    }
}

/// A log as Log4j writes it: `2026-01-01 00:00:00,012 INFO [worker-7] text`.
pub struct LogLines {
    random: Random,
    threads: u64,
    millis: u64,
}

impl LogLines {
    pub fn new(seed: u64, keys: Option<u64>) -> Self {
        Self { random: Random::new(seed), threads: keys.unwrap_or(HOSTS), millis: 0 }
    }
}

impl Generator for LogLines {
    fn write_next(&mut self, out: &mut Vec<u8>) -> bool {
        let Self { random, threads, millis } = self;
        let (level, messages) = match random.below(100) {
            0..8 => (" ERROR", TROUBLE),
            8..25 => (" WARN", TROUBLE),
            25..40 => (" DEBUG", ROUTINE),
            _ => (" INFO", ROUTINE),
        };
        *millis += random.below(20);
        push_log4j_time(out, *millis);
        out.extend_from_slice(level.as_bytes());
        out.extend_from_slice(b" [worker-");
        push_number(out, random.below(*threads));
        out.extend_from_slice(b"] ");
        // The messages are escaped for JSON.
        out.extend(random.pick(messages).bytes().filter(|byte| *byte != b'\\'));
        push_number(out, random.below(1_000_000));
        true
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
}
