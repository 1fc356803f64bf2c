//! Cuts a JSON array, or objects that span lines, into objects. It follows only strings and brackets,
//! and leaves the rest to the decoder.

use super::chunks::Span;
use crate::formats::MAX_RECORD_BYTES;

/// Whether JSON that starts with `text` has one record a line. `None` if more must be seen.
pub fn is_json_lines(text: &[u8], ended: bool) -> Option<bool> {
    let undecided = (ended || text.len() > MAX_RECORD_BYTES).then_some(true);
    let text = text.trim_ascii_start();
    match text {
        [] => undecided,
        [b'[', rest @ ..] => rest.trim_ascii_start().first().map(|it| !b"{]".contains(it)).or(undecided),
        [b'{', ..] => {
            let Some(end) = memchr::memchr(b'\n', text) else { return undecided };
            // A first line that was cut short is followed by another object.
            match (text[..end].trim_ascii_end(), text[end..].trim_ascii_start().first()) {
                ([.., b'}'], _) => Some(true),
                ([.., b'}', b','], _) => Some(false),
                (_, Some(next)) => Some(!b"\"}".contains(next) && !text[end + 1..].starts_with(b" ")),
                (_, None) => undecided,
            }
        }
        _ => Some(true),
    }
}

#[derive(Default)]
pub struct DocumentCutter {
    /// How much of the text that was left over has been looked at.
    scanned: usize,
    line_ends: u64,
    in_array: bool,
    record: Option<Record>,
}

/// A record whose end has not come.
#[derive(Default)]
struct Record {
    start: usize,
    line: u64,
    in_array: bool,
    is_object: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    after_colon: bool,
    /// It is past the limit. Its start has been passed on, to be refused.
    skipping: bool,
}

enum Step {
    Within,
    Last,
    /// The record ended before this byte.
    Beyond,
}

impl Record {
    #[inline]
    fn step(&mut self, byte: u8) -> Step {
        if self.in_string {
            // No string holds a line end, so a missing quote does no harm beyond its line.
            self.in_string = byte != b'\n' && (self.escaped || byte != b'"');
            self.escaped = !self.escaped && byte == b'\\';
            return Step::Within;
        }
        match byte {
            b',' | b']' | b'\n' | b'{' if self.depth == 0 && !self.is_object => return Step::Beyond,
            // Where a key belongs, so this object lacks its end and the next has begun.
            b'{' if self.depth == 1 && self.is_object && !self.after_colon => return Step::Beyond,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth <= 1 => return Step::Last,
            b'}' | b']' => self.depth -= 1,
            b'"' => self.in_string = true,
            b' ' | b'\t' | b'\r' | b'\n' => return Step::Within,
            _ => {}
        }
        self.after_colon = byte == b':';
        Step::Within
    }
}

impl DocumentCutter {
    /// For text that starts with a record, on this line.
    pub fn at(line: u64, in_array: bool) -> Self {
        Self { line_ends: line.saturating_sub(1), in_array, ..Self::default() }
    }

    /// Takes the whole records out of `text`.
    pub fn cut(&mut self, text: &mut Vec<u8>, ended: bool) -> (Vec<u8>, Vec<Span>) {
        let mut spans = Vec::new();
        let mut add = |record: &Record, end: usize| {
            if !record.skipping {
                spans.push(Span {
                    bytes: record.start..end,
                    line: record.line,
                    in_array: Some(record.in_array),
                });
            }
        };
        for (at, &byte) in text.iter().enumerate().skip(self.scanned) {
            self.line_ends += u64::from(byte == b'\n');
            if let Some(record) = &mut self.record {
                match record.step(byte) {
                    Step::Within => continue,
                    Step::Last => {
                        add(record, at + 1);
                        self.record = None;
                        continue;
                    }
                    Step::Beyond => add(record, at),
                }
            }
            self.record = self.begin(byte, at);
        }
        let mut taken = text.len();
        match &mut self.record {
            Some(record) if ended || record.skipping || taken - record.start > MAX_RECORD_BYTES => {
                add(record, taken);
                (record.start, record.skipping) = (0, true);
            }
            Some(record) => taken = std::mem::take(&mut record.start),
            None => {}
        }
        self.scanned = text.len() - taken;
        if taken == 0 {
            return (Vec::new(), spans);
        }
        let rest = text.split_off(taken);
        (std::mem::replace(text, rest), spans)
    }

    fn begin(&mut self, byte: u8, start: usize) -> Option<Record> {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' | b',' => {}
            b'[' if !self.in_array => self.in_array = true,
            b']' if self.in_array => self.in_array = false,
            _ => {
                return Some(Record {
                    start,
                    line: self.line_ends + 1,
                    in_array: self.in_array,
                    is_object: byte == b'{',
                    depth: usize::from(byte == b'{' || byte == b'['),
                    in_string: byte == b'"',
                    ..Record::default()
                });
            }
        }
        None
    }

    pub fn is_in_array(&self) -> bool {
        self.in_array
    }
}
