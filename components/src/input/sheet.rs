//! A whole table as text, for commands that do not know its columns beforehand.

use std::path::Path;
use std::time::Duration;

use memchr::{memchr, memchr_iter};

use super::sources::{self, Arrival};
use super::transcode::{Encoding, Transcoder};
use crate::formats::{DELIMITERS, Layout, Notation, RowEnd, Splitter, announced_delimiter, essence, row_end};

const MAX_ROWS_SEARCHED: usize = 100;

pub struct Sheet {
    text: Vec<u8>,
    layout: Layout,
    rows_start: usize,
    /// As written.
    pub header: Vec<String>,
    pub header_line: u64,
    /// Whether anything but blank lines stands above the header.
    pub has_title: bool,
    /// Whether the file was UTF-8 with no byte-order mark.
    pub is_plain_utf8: bool,
}

pub struct SheetRow {
    pub line: u64,
    pub cells: Vec<String>,
    /// Why its cells cannot be taken for the header's columns.
    pub fault: Option<String>,
}

impl SheetRow {
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| cell.trim().is_empty())
    }
}

impl Sheet {
    /// The header is the first row that names most of `wanted`. `None` reads standard input.
    pub fn read(path: Option<&Path>, wanted: &[&str], max_bytes: usize) -> Result<Self, String> {
        Self::of(read_all(path, max_bytes)?, wanted)
    }

    pub fn of(bytes: Vec<u8>, wanted: &[&str]) -> Result<Self, String> {
        let (text, is_plain_utf8) = as_utf8(bytes)?;
        let (start, delimiter, has_title) = find_header(&text, wanted).ok_or("it is empty")?;
        let (row, length, lines) = cut(&text[start..], delimiter);
        let (mut header, _) = split(row, &mut Splitter::new(delimiter, true));
        header[0] = header[0].trim_start_matches('\u{feff}').to_owned();
        let layout = Layout {
            delimiter,
            quotes: true,
            trim: false,
            nulls: Vec::new(),
            notation: Notation::default(),
            cells: Vec::new(),
            width: header.len(),
            header: row.to_vec(),
            track: None,
        };
        let header_line = lines + memchr_iter(b'\n', &text[..start]).count() as u64;
        Ok(Self { text, layout, rows_start: start + length, header, header_line, has_title, is_plain_utf8 })
    }

    pub fn delimiter(&self) -> u8 {
        self.layout.delimiter
    }

    /// What two spellings of a column's name have in common.
    pub fn essence(name: &str) -> String {
        essence(name)
    }

    /// Without empty lines, repeats of the header, and the blank rows at the end.
    pub fn rows(&self) -> impl Iterator<Item = SheetRow> {
        let Layout { delimiter, width, .. } = self.layout;
        let is_content = |byte: &u8| *byte != delimiter && !b" \t\r\n\x1a".contains(byte);
        let last = self.text.iter().rposition(is_content).unwrap_or(0);
        let named = self.header.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let mut splitter = Splitter::new(delimiter, true);
        let (mut start, mut next_line) = (self.rows_start, self.header_line + 1);
        std::iter::from_fn(move || {
            while start <= last {
                let (line, (row, length, lines)) = (next_line, cut(&self.text[start..], delimiter));
                (start, next_line) = (start + length, line + lines);
                let (cells, fault) = split(row, &mut splitter);
                let mut found = SheetRow { line, cells, fault };
                let count = found.cells.len();
                if self.layout.is_filler(row) && (count == 1 || !found.is_blank()) {
                    continue;
                }
                if self.layout.is_labelled_total(row) {
                    found.fault = Some("it is a row of totals".to_owned());
                } else if count < named || found.cells.iter().skip(width).any(|it| !it.trim().is_empty()) {
                    found.fault.get_or_insert(format!("it has {count} cells and the header has {width}"));
                }
                found.cells.resize(width.max(count), String::new());
                return Some(found);
            }
            None
        })
    }
}

fn read_all(path: Option<&Path>, max_bytes: usize) -> Result<Vec<u8>, String> {
    if path.is_some_and(Path::is_dir) {
        return Err("it is a folder".to_owned());
    }
    let (mut source, mut text) = (sources::open(path).map_err(|error| error.to_string())?, Vec::new());
    let stored = path.and_then(|path| path.metadata().ok()).map_or(0, |metadata| metadata.len());
    loop {
        if text.len().max(usize::try_from(stored).unwrap_or(usize::MAX)) > max_bytes {
            return Err(format!(
                "it is larger than {}MiB; split it, or take a sample of it",
                max_bytes >> 20
            ));
        }
        let wanted = text.len().clamp(1 << 20, 32 << 20);
        match source.read(&mut text, wanted, Duration::from_secs(1)) {
            Ok(Arrival::End) => return Ok(text),
            Ok(_) => {}
            Err(error) => return Err(error.to_string()),
        }
    }
}

/// Text that is not UTF-8 or UTF-16 is taken for Windows-1252, as western spreadsheets save it.
fn as_utf8(mut text: Vec<u8>) -> Result<(Vec<u8>, bool), String> {
    let is_utf8 = std::str::from_utf8(&text).is_ok();
    let is_plain = is_utf8 && !text.starts_with("\u{feff}".as_bytes()) && !text.contains(&0);
    let encoding = if is_utf8 { Encoding::Utf8 } else { Encoding::Windows1252 };
    Transcoder::new(encoding).convert(&mut text, 0, true)?;
    Ok((text, is_plain))
}

/// The row that `text` starts with, the bytes up to the next row, and the lines that it spans.
fn cut(text: &[u8], delimiter: u8) -> (&[u8], usize, u64) {
    let (length, lines) = match row_end(text, delimiter, true) {
        RowEnd::At { length, lines } => (length, lines),
        // A stray quote costs its own line, and not the rows that it seems to enclose.
        RowEnd::InQuotes | RowEnd::AfterQuotes => (memchr(b'\n', text).unwrap_or(text.len()), 1),
    };
    let end = text[..length].iter().rposition(|byte| *byte != b'\r').map_or(0, |last| last + 1);
    (&text[..end], text.len().min(length + 1), lines)
}

fn split(row: &[u8], splitter: &mut Splitter) -> (Vec<String>, Option<String>) {
    let (delimiter, text) = (splitter.delimiter, |cell| String::from_utf8_lossy(cell).into_owned());
    match splitter.split(row) {
        Ok(cells) => (cells.iter().map(text).collect(), None),
        Err(_) => (
            row.split(|byte| *byte == delimiter).map(text).collect(),
            Some("it has a stray quote".to_owned()),
        ),
    }
}

/// Where the header starts, the delimiter, and whether there is a title.
fn find_header(text: &[u8], wanted: &[&str]) -> Option<(usize, u8, bool)> {
    let line_at =
        |start: usize| &text[start..start + memchr(b'\n', &text[start..]).unwrap_or(text.len() - start)];
    let starts = std::iter::once(0).chain(memchr_iter(b'\n', text).map(|end| end + 1));
    let has_content =
        |start: &usize| line_at(*start).iter().any(|it| !b" \r".contains(it) && !DELIMITERS.contains(it));
    let mut starts = starts.filter(has_content).peekable();
    let announced = starts.next_if(|start| announced_delimiter(line_at(*start)).is_some());
    let announced = announced.and_then(|start| announced_delimiter(line_at(start)));
    let starts: Vec<usize> = starts.take(MAX_ROWS_SEARCHED).collect();
    let wanted: Vec<String> = wanted.iter().map(|name| essence(name)).collect();
    let mut best = None;
    for delimiter in announced.map_or(DELIMITERS.to_vec(), |announced| vec![announced]) {
        let mut splitter = Splitter::new(delimiter, true);
        for &start in &starts {
            let (cells, _) = split(cut(&text[start..], delimiter).0, &mut splitter);
            let names: Vec<String> = cells.iter().map(|cell| essence(cell)).collect();
            let named = wanted.iter().filter(|name| names.contains(name)).count();
            // Where nothing is named, the row with most words is the one to list in the error.
            let words = names.iter().filter(|name| name.contains(char::is_alphabetic)).count();
            let merit = (named, words.min(2), std::cmp::Reverse(start), words);
            if best.is_none_or(|(most, _, _)| merit > most) {
                best = Some((merit, start, delimiter));
            }
        }
    }
    best.map(|(_, start, delimiter)| (start, delimiter, start > starts[0]))
}
