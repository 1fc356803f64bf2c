//! Cuts a table into rows, of which a quoted cell may span lines.

use std::sync::Arc;

use memchr::{memchr, memchr_iter};

use super::Warn;
use super::chunks::Span;
use crate::formats::{Decoding, Found, Layout, MAX_RECORD_BYTES, RowEnd, find_layout, row_end};
use crate::places::Origin;

pub struct RowCutter {
    decoding: Arc<Decoding>,
    origin: Origin,
    /// The name that a track gets from its path.
    track: String,
    /// `None` until the header has come.
    layout: Option<Arc<Layout>>,
    /// Lines that make no whole row yet, and the number of the first.
    held: Vec<u8>,
    pub line: u64,
    warned_of_totals: bool,
}

impl RowCutter {
    pub fn new(decoding: Arc<Decoding>, origin: Origin, track: String) -> Self {
        Self { decoding, origin, track, layout: None, held: Vec::new(), line: 1, warned_of_totals: false }
    }

    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    /// Looks for the layout in a file's first lines, and says where the rows start.
    pub fn find_header(&mut self, text: &[u8], ended: bool, warn: &Warn) -> Result<Option<usize>, String> {
        let found = find_layout(&self.decoding, &self.track, text, ended)?;
        Ok(found.map(|Found { layout, rows_start, notice }| {
            notice.inspect(|notice| warn(notice));
            self.layout = Some(self.decoding.layouts.add(self.origin, layout));
            rows_start
        }))
    }

    pub fn cut(
        &mut self,
        mut text: Vec<u8>,
        ended: bool,
        warn: &Warn,
    ) -> Result<(Vec<u8>, Vec<Span>), String> {
        if !self.held.is_empty() {
            self.held.append(&mut text);
            text = std::mem::take(&mut self.held);
        }
        let (mut start, mut spans) = (0, Vec::new());
        if self.layout.is_none()
            && let Some(rows_start) = self.find_header(&text, ended, warn)?
        {
            start = rows_start;
            self.line += memchr_iter(b'\n', &text[..start]).count() as u64;
        }
        while let Some(layout) = self.layout.as_ref().filter(|_| start < text.len()) {
            let rest = &text[start..];
            let (length, lines) = match row_end(rest, layout.delimiter, layout.quotes) {
                RowEnd::At { length, lines } => (length, lines),
                RowEnd::InQuotes if !ended && rest.len() <= MAX_RECORD_BYTES => break,
                // A stray quote costs its own line, and not the rows that it seems to enclose.
                RowEnd::InQuotes | RowEnd::AfterQuotes => (memchr(b'\n', rest).unwrap_or(rest.len()), 1),
            };
            let row = &rest[..length];
            let row = row.strip_suffix(b"\r").unwrap_or(row);
            let skip_totals = self.decoding.dialect.skip_totals;
            let is_total = skip_totals != Some(false) && layout.is_labelled_total(row);
            // It may as well be a shop called Total, so only the user can have it dropped.
            if is_total && skip_totals.is_none() && !std::mem::replace(&mut self.warned_of_totals, true) {
                let fix = "set `skip_totals` to true or false";
                warn(&format!("line {} looks like a row of totals, and is read as data; {fix}", self.line));
            }
            if !(layout.is_filler(row) || is_total && skip_totals == Some(true)) {
                spans.push(Span { bytes: start..start + row.len(), line: self.line, in_array: None });
            }
            start = text.len().min(start + length + 1);
            self.line += lines;
        }
        self.held = if start == 0 { std::mem::take(&mut text) } else { text.split_off(start) };
        Ok((text, spans))
    }
}
