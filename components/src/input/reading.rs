//! One file on its way from bytes to records, from its start or from a mark.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use memchr::{memchr, memrchr};

use super::chunks::{Chunk, Span};
use super::documents::{DocumentCutter, is_json_lines};
use super::lines::LineCutter;
use super::mark::{Head, Mark};
use super::rows::RowCutter;
use super::sources::{Arrival, Source, unreadable};
use super::transcode::Transcoder;
use super::{InputFile, Warn};
use crate::formats::{Decoding, InputFormat};
use crate::places::Origin;

pub struct Reading {
    pub origin: Origin,
    transcoder: Transcoder,
    cutter: Cutter,
    /// Text that makes no whole record yet.
    text: Vec<u8>,
    /// Where `text` and the last chunk start in the file's text.
    offset: u64,
    chunk_offset: u64,
    /// `None` where no marks are made.
    head: Option<Head>,
    /// Until the marked record has been passed.
    resuming: Option<(Mark, Search)>,
}

enum Cutter {
    Lines(LineCutter),
    Rows(LineCutter, RowCutter),
    /// JSON of which too little has been seen.
    Json,
    Documents(DocumentCutter),
}

/// What is being looked for on the way to a mark.
#[derive(Clone, Copy, PartialEq)]
enum Search {
    Head,
    RecordStart,
    RecordEnd,
}

pub enum Trouble {
    Unreadable(io::Error),
    /// The text before the mark is not what was read.
    Changed,
    /// The marked record, on this line, has grown.
    Continued(u64),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

impl Reading {
    pub fn new(decoding: &Arc<Decoding>, origin: Origin, file: &InputFile) -> Self {
        let cutter = match decoding.format {
            InputFormat::Lines => Cutter::Lines(LineCutter::default()),
            InputFormat::Json => Cutter::Json,
            InputFormat::Avro => unreachable!("only a topic can be given this format"),
            InputFormat::Csv | InputFormat::Tsv | InputFormat::Plt => Cutter::Rows(
                LineCutter::default(),
                RowCutter::new(decoding.clone(), origin, file.label.clone()),
            ),
        };
        let transcoder = Transcoder::new(decoding.dialect.encoding);
        let text = Vec::new();
        Self { origin, transcoder, cutter, text, offset: 0, chunk_offset: 0, head: None, resuming: None }
    }

    /// Lets it make marks, and has it go on after `from`.
    pub fn marking(mut self, from: Option<Mark>) -> Self {
        self.transcoder.cr_ends_lines = from.as_ref().and_then(|mark| mark.cr_ends_lines);
        Self { head: Some(Head::default()), resuming: from.map(|mark| (mark, Search::Head)), ..self }
    }

    /// Of a record in the last chunk.
    pub fn mark(&self, chunk: &[u8], record: &Span) -> Option<Mark> {
        Some(Mark::new(self.head.as_ref()?, self.chunk_offset, chunk, record, self.transcoder.cr_ends_lines))
    }

    /// Whether it is not yet known that this is the marked file.
    pub fn is_searching(&self) -> bool {
        self.resuming.as_ref().is_some_and(|(_, search)| *search != Search::RecordEnd)
    }

    pub fn read(
        &mut self,
        source: &mut dyn Source,
        bytes: usize,
        patience: Duration,
        warn: &Warn,
    ) -> Result<(Chunk, Arrival), Trouble> {
        let known = self.text.len();
        let arrival = source.read(&mut self.text, bytes, patience)?;
        let (read_at, ended) = match arrival {
            Arrival::Nothing | Arrival::Torn if !self.is_searching() => return Ok((Chunk::Pending, arrival)),
            Arrival::Nothing => (Instant::now(), false),
            Arrival::Bytes(read_at) => (read_at, false),
            Arrival::Replaced | Arrival::Torn | Arrival::End => (Instant::now(), true),
        };
        let mut known = self.transcoder.convert(&mut self.text, known, ended).map_err(unreadable)?;
        if let Some(head) = &mut self.head {
            head.note(self.offset, &self.text);
        }
        if self.is_searching() {
            let has_more = matches!(arrival, Arrival::Bytes(_));
            if !self.search(source, has_more, warn)? {
                return if has_more { Ok((Chunk::Skipped, arrival)) } else { Err(Trouble::Changed) };
            }
            known = 0;
        }
        let end = self.offset + self.text.len() as u64;
        let chunk = self.cut(known, ended, read_at, warn).map_err(unreadable)?;
        self.offset = end - self.text.len() as u64;
        Ok((self.without_marked(chunk)?, arrival))
    }

    /// Drops the text before the marked record, and says whether it has got there.
    fn search(&mut self, source: &mut dyn Source, has_more: bool, warn: &Warn) -> Result<bool, Trouble> {
        let (Some((mark, search)), Some(head)) = (&mut self.resuming, &self.head) else { return Ok(true) };
        let (text, near_start) = (&mut self.text, mark.near_start());
        if *search == Search::Head {
            match mark.has_head(head) {
                None => return Ok(false),
                Some(false) => return Err(Trouble::Changed),
                Some(true) => {}
            }
            let whole = if has_more { memrchr(b'\n', text).map_or(0, |end| end + 1) } else { text.len() };
            if let Cutter::Rows(_, rows) = &mut self.cutter
                && rows.find_header(&text[..whole], !has_more, warn).map_err(unreadable)?.is_none()
            {
                return Ok(false);
            }
            *search = Search::RecordStart;
            if let Some(byte) = self.transcoder.byte_at(near_start).filter(|_| near_start > text.len() as u64)
                && source.seek(byte)?
            {
                text.clear();
                self.offset = near_start;
                return Ok(false);
            }
        }
        self.offset += text.drain(..(near_start - self.offset).min(text.len() as u64) as usize).len() as u64;
        match mark.is_near(text).filter(|_| self.offset == near_start) {
            None => return Ok(false),
            Some(false) => return Err(Trouble::Changed),
            Some(true) => text.drain(..mark.before),
        };
        (self.offset, *search) = (mark.start, Search::RecordEnd);
        match (&mut self.cutter, mark.in_array) {
            (Cutter::Rows(_, rows), _) => rows.line = mark.line,
            (Cutter::Json, Some(in_array)) => {
                self.cutter = Cutter::Documents(DocumentCutter::at(mark.line, in_array))
            }
            (cutter, _) => *cutter = Cutter::Lines(LineCutter::default()),
        }
        Ok(true)
    }

    /// Drops the marked record, if this is the first chunk to follow the search.
    fn without_marked(&mut self, chunk: Chunk) -> Result<Chunk, Trouble> {
        let Some((mark, _)) = self.resuming.take_if(|_| !matches!(chunk, Chunk::Pending)) else {
            return Ok(chunk);
        };
        let (length, rest) = match chunk {
            Chunk::Lines(mut lines, read_at) => {
                let line = &lines[..memchr(b'\n', &lines).unwrap_or(lines.len())];
                let (length, end) = (line.strip_suffix(b"\r").unwrap_or(line).len(), line.len() + 1);
                self.chunk_offset += lines.drain(..end.min(lines.len())).len() as u64;
                (length, (!lines.is_empty()).then_some(Chunk::Lines(lines, read_at)))
            }
            // With other keys for its table, the marked row may now be one that is skipped.
            Chunk::Records(bytes, mut spans, read_at) if spans[0].line == mark.line => {
                let length = spans.remove(0).bytes.len();
                (length, (!spans.is_empty()).then_some(Chunk::Records(bytes, spans, read_at)))
            }
            other => return Ok(other),
        };
        if !mark.has_length(length) {
            return Err(Trouble::Continued(mark.line));
        }
        Ok(rest.unwrap_or(Chunk::Pending))
    }

    /// Takes the whole records out of the text, of which what follows the first `known` bytes is new.
    fn cut(&mut self, mut known: usize, ended: bool, read_at: Instant, warn: &Warn) -> Result<Chunk, String> {
        let text = &mut self.text;
        if matches!(self.cutter, Cutter::Json) {
            known = 0;
            self.cutter = match is_json_lines(text, ended) {
                Some(true) => Cutter::Lines(LineCutter::default()),
                Some(false) => Cutter::Documents(DocumentCutter::default()),
                None => Cutter::Json,
            };
        }
        self.chunk_offset = self.offset;
        let (bytes, spans) = match &mut self.cutter {
            Cutter::Json => return Ok(Chunk::Pending),
            Cutter::Lines(lines) => {
                self.chunk_offset += lines.skip_excess(text) as u64;
                let lines = lines.cut(text, known, ended);
                return Ok(if lines.is_empty() { Chunk::Pending } else { Chunk::Lines(lines, read_at) });
            }
            Cutter::Rows(lines, rows) => {
                self.chunk_offset += lines.skip_excess(text) as u64;
                self.chunk_offset -= rows.held_bytes() as u64;
                rows.cut(lines.cut(text, known, ended), ended, warn)?
            }
            // The next byte says whether this CR ends a line, which must be counted.
            Cutter::Documents(_) if self.transcoder.cr_ends_lines.is_none() && text.ends_with(b"\r") => {
                return Ok(Chunk::Pending);
            }
            Cutter::Documents(documents) => {
                let records = documents.cut(text, ended);
                if ended && documents.is_in_array() {
                    warn("its array has no closing `]`, so the file may have been cut short");
                }
                records
            }
        };
        Ok(if spans.is_empty() { Chunk::Pending } else { Chunk::Records(bytes, spans, read_at) })
    }
}
