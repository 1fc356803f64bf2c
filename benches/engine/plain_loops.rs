//! The same jobs as a careful programmer would write them by hand: one thread, one reused buffer, a
//! fast hash, and no allocation for a key that has been seen.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::json;

pub const WORD_COUNT: &str = "--plain-word-count";
pub const LOG_COUNTS: &str = "--plain-log-counts";

pub fn word_count(input: &str, output: &str) -> io::Result<()> {
    let mut counts = HashMap::<Box<str>, u64>::default();
    for_each_line(input, |line| {
        for word in line.split_ascii_whitespace() {
            if let Some(count) = counts.get_mut(word) {
                *count += 1;
            } else {
                counts.insert(word.into(), 1);
            }
        }
        Ok(())
    })?;
    let mut out = BufWriter::new(File::create(output)?);
    counts
        .iter()
        .try_for_each(|(word, count)| writeln!(out, r#"{{"word":{},"count":{count}}}"#, json!(word)))?;
    out.flush()
}

#[derive(Deserialize)]
pub struct Log<'a> {
    #[serde(borrow)]
    severity: Cow<'a, str>,
    code: i64,
}

pub fn log_counts(input: &str, output: &str) -> io::Result<()> {
    let mut counts = HashMap::<(&str, i64), u64>::default();
    for_each_line(input, |line| {
        let log: Log = serde_json::from_str(line)?;
        if let Some(severity) = ["error", "warning"].into_iter().find(|serious| *serious == log.severity) {
            *counts.entry((severity, log.code)).or_default() += 1;
        }
        Ok(())
    })?;
    let mut out = BufWriter::new(File::create(output)?);
    for ((severity, code), count) in counts {
        writeln!(out, r#"{{"severity":"{severity}","code":{code},"count":{count}}}"#)?;
    }
    out.flush()
}

fn for_each_line(path: &str, mut take: impl FnMut(&str) -> io::Result<()>) -> io::Result<()> {
    let mut reader = BufReader::with_capacity(256 << 10, File::open(path)?);
    let mut line = String::new();
    while reader.read_line(&mut line)? > 0 {
        take(&line)?;
        line.clear();
    }
    Ok(())
}
