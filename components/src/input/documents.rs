//! Cuts a JSON array, or objects that span lines, into objects. It follows only strings and brackets,
//! and leaves the rest to the decoder. An object whose brackets never close ends where its layout says.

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
    margin: Margin,
    /// Brackets have failed to end a record, so from now on layout ends one at once, and no text is scanned a third time.
    trusts_layout: bool,
    record: Option<Record>,
}

/// The blanks at the start of a line, until it has something else.
#[derive(Clone, Copy)]
struct Margin(Option<usize>);

impl Default for Margin {
    fn default() -> Self {
        Self(Some(0))
    }
}

impl Margin {
    /// The line's indentation, if `byte` is the first thing on it.
    #[inline]
    fn step(&mut self, byte: u8) -> Option<usize> {
        match byte {
            b'\n' => self.0 = Some(0),
            b' ' | b'\t' | b'\r' => self.0 = self.0.map(|blanks| blanks + 1),
            _ => return self.0.take(),
        }
        None
    }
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
    /// Outside strings, blanks aside.
    last: u8,
    /// Of its first line, if it begins that. It is forgotten at the first object that lines up with it.
    indentation: Option<usize>,
    has_deeper_line: bool,
    /// How far from its start the next record seems to begin, and the line ends before that.
    next: Option<(usize, u64)>,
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
    fn span(&self, end: usize) -> Option<Span> {
        let span = Span { bytes: self.start..end, line: self.line, in_array: Some(self.in_array) };
        (!self.skipping).then_some(span)
    }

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
            b'{' if self.depth == 1 && self.is_object && self.last != b':' => return Step::Beyond,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth <= 1 => return Step::Last,
            b'}' | b']' => self.depth -= 1,
            b'"' => self.in_string = true,
            b' ' | b'\t' | b'\r' | b'\n' => return Step::Within,
            _ => {}
        }
        self.last = byte;
        Step::Within
    }

    /// Whether a line that starts with `byte` looks like the next record's.
    fn lines_up(&mut self, byte: u8, indentation: usize) -> bool {
        self.has_deeper_line |= self.indentation.is_some_and(|own| own < indentation);
        // Where nothing is indented, a list's items line up too.
        let may_be_item = self.last == b'[' && !self.has_deeper_line;
        byte == b'{' && self.indentation.take_if(|own| *own == indentation).is_some() && !may_be_item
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
        self.scan(text, self.scanned, &mut spans);
        let is_hopeless =
            |record: &Record| ended || record.skipping || text.len() - record.start > MAX_RECORD_BYTES;
        if let Some(record) = &self.record
            && let Some((length, line_ends)) = record.next.filter(|_| is_hopeless(record))
        {
            let next = record.start + length;
            spans.extend(record.span(next));
            let blanks = text[..next].iter().rev().take_while(|byte| **byte != b'\n').count();
            (self.record, self.line_ends, self.margin, self.trusts_layout) =
                (None, line_ends, Margin(Some(blanks)), true);
            self.scan(text, next, &mut spans);
        }
        let mut taken = text.len();
        match &mut self.record {
            Some(record) if is_hopeless(record) => {
                spans.extend(record.span(taken));
                (record.start, record.skipping, record.indentation) = (0, true, None);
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

    fn scan(&mut self, text: &[u8], from: usize, spans: &mut Vec<Span>) {
        for (at, &byte) in text.iter().enumerate().skip(from) {
            self.line_ends += u64::from(byte == b'\n');
            let indentation = self.margin.step(byte);
            if let Some(record) = &mut self.record {
                let lines_up = indentation.is_some_and(|it| record.lines_up(byte, it));
                if lines_up {
                    record.next = Some((at - record.start, self.line_ends));
                }
                match if lines_up && self.trusts_layout { Step::Beyond } else { record.step(byte) } {
                    Step::Within => continue,
                    Step::Last => {
                        spans.extend(self.record.take().and_then(|record| record.span(at + 1)));
                        continue;
                    }
                    Step::Beyond => spans.extend(record.span(at)),
                }
            }
            self.record = self.begin(byte, at, indentation);
        }
    }

    fn begin(&mut self, byte: u8, start: usize, indentation: Option<usize>) -> Option<Record> {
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
                    indentation,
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
