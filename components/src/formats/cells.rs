//! The syntax of one row of a table: RFC 4180, with any delimiter.

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use memchr::{memchr, memchr_iter, memchr2};

pub enum RowEnd {
    /// The row has `length` bytes before its last LF, and spans `lines`.
    At { length: usize, lines: u64 },
    /// The text ends within quotes.
    InQuotes,
    /// A cell goes on after its closing quote.
    AfterQuotes,
}

/// Where the row ends with which `text` starts. A quote counts only at the start of a cell.
#[inline]
pub fn row_end(text: &[u8], delimiter: u8, quotes: bool) -> RowEnd {
    let (mut at, mut lines) = (0, 1);
    while let Some(found) = memchr2(b'\n', b'"', &text[at..]).map(|found| at + found) {
        at = found + 1;
        if text[found] == b'\n' {
            return RowEnd::At { length: found, lines };
        }
        if !quotes || found > 0 && text[found - 1] != delimiter {
            continue;
        }
        loop {
            let Some(found) = memchr2(b'\n', b'"', &text[at..]) else { return RowEnd::InQuotes };
            at += found + 1;
            match (text[at - 1], text.get(at)) {
                (b'\n', _) => lines += 1,
                (_, Some(b'"')) => at += 1,
                _ => break,
            }
        }
        let next = text[at..].iter().find(|byte| **byte == delimiter || !b" \r".contains(byte));
        if next.is_some_and(|next| *next != delimiter && *next != b'\n') {
            return RowEnd::AfterQuotes;
        }
    }
    RowEnd::At { length: text.len(), lines }
}

pub struct Splitter {
    pub delimiter: u8,
    /// `None` where quotes are ordinary characters.
    quoted: Option<csv_core::Reader>,
    unquoted: Vec<u8>,
    ends: Vec<usize>,
}

pub struct Cells<'a> {
    bytes: &'a [u8],
    ends: &'a [usize],
    /// The bytes between one cell and the next.
    gap: usize,
}

impl Splitter {
    pub fn new(delimiter: u8, quotes: bool) -> Self {
        let reader = || ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        Self { delimiter, quoted: quotes.then(reader), unquoted: Vec::new(), ends: Vec::new() }
    }

    /// A row with no quotes is not copied.
    pub fn split<'a>(&'a mut self, row: &'a [u8]) -> Result<Cells<'a>, &'static str> {
        let Some(reader) = self.quoted.as_mut().filter(|_| memchr(b'"', row).is_some()) else {
            self.ends.clear();
            self.ends.extend(memchr_iter(self.delimiter, row));
            self.ends.push(row.len());
            return Ok(Cells { bytes: row, ends: &self.ends, gap: 1 });
        };
        // csv-core makes something of any text, so what it would have to guess at is refused first.
        match row_end(row, self.delimiter, true) {
            RowEnd::At { length, .. } if length == row.len() => {}
            RowEnd::At { .. } => return Err("the record has more than one row"),
            RowEnd::InQuotes => {
                return Err("a quote is not closed; if quotes are plain text, set `quotes: false`");
            }
            RowEnd::AfterQuotes => {
                return Err(
                    "a cell goes on after its closing quote; if quotes are plain text, set `quotes: false`",
                );
            }
        }
        self.unquoted.resize(self.unquoted.len().max(row.len() + 1), 0);
        self.ends.resize(memchr_iter(self.delimiter, row).count() + 2, 0);
        reader.reset();
        let (_, _, written, cells) = reader.read_record(row, &mut self.unquoted, &mut self.ends);
        match reader.read_record(b"\n", &mut self.unquoted[written..], &mut self.ends[cells..]) {
            (ReadRecordResult::Record, _, _, last) => {
                Ok(Cells { bytes: &self.unquoted, ends: &self.ends[..cells + last], gap: 0 })
            }
            _ => Err("a quote is not closed"),
        }
    }
}

impl<'a> Cells<'a> {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &'a [u8] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] + self.gap };
        &self.bytes[start..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a [u8]> {
        (0..self.count()).map(|index| self.get(index))
    }
}
