//! Chunks of whole records, and blocks gathered from them. A block's records are views into the chunks,
//! so none is copied.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use arrow::array::{BinaryViewArray, RecordBatch, make_view};
use arrow::buffer::Buffer;
use memchr::memchr_iter;

use super::Bookmark;
use crate::places::{Origin, raw_block};

pub enum Chunk {
    /// What follows comes from the file with this name.
    Start {
        origin: Origin,
        name: String,
        lines_before: u64,
    },
    /// It is on its way to where an earlier run left off.
    Skipped,
    /// Whole lines, and when they were read. The last line may lack its newline.
    Lines(Vec<u8>, Instant),
    /// Records that need not be lines, of which there is at least one.
    Records(Vec<u8>, Vec<Span>, Instant),
    /// No whole record came in time.
    Pending,
    End,
}

/// Where a record lies in its chunk, and the line of the file on which it starts.
#[derive(Clone, Default)]
pub struct Span {
    pub bytes: Range<usize>,
    pub line: u64,
    /// For a JSON document, whether it is an item of an array.
    pub in_array: Option<bool>,
}

pub trait Chunks: Send {
    /// About `bytes` of records. Only a live source waits, and for `patience` at most.
    fn next(&mut self, bytes: usize, patience: Duration) -> io::Result<Chunk>;

    /// The records of the last chunk are in blocks, up to and including `last`.
    fn note_taken(&mut self, _chunk: &[u8], _last: &Span) {}

    /// How far its files have been taken.
    fn bookmark(&self) -> Option<Bookmark> {
        None
    }

    /// Takes no more from a source that cannot be read again, which then ends. False for any other.
    fn close(&mut self) -> bool {
        false
    }

    /// Whether records arrive over time.
    fn is_live(&self) -> bool {
        false
    }
}

/// The part of a chunk that is not yet in a block.
pub struct Unread {
    bytes: Buffer,
    /// Where the unread part starts.
    taken: usize,
    /// Empty for a chunk of lines.
    spans: std::vec::IntoIter<Span>,
    origin: Origin,
    /// The record that was taken last.
    last: Span,
}

/// A block that is being filled.
#[derive(Default)]
pub struct Gathered {
    views: Vec<u128>,
    buffers: Vec<Buffer>,
    places: Vec<u64>,
    pub bytes: usize,
}

impl Unread {
    pub fn new(origin: Origin, lines_before: u64) -> Self {
        let last = Span { line: lines_before, ..Span::default() };
        Self { bytes: Buffer::default(), taken: 0, spans: Vec::new().into_iter(), origin, last }
    }

    pub fn is_empty(&self) -> bool {
        self.taken == self.bytes.len()
    }

    /// With no `spans`, each line is a record.
    pub fn refill(&mut self, bytes: Vec<u8>, spans: Vec<Span>) {
        (self.bytes, self.taken, self.spans) = (Buffer::from_vec(bytes), 0, spans.into_iter());
    }

    /// Moves records into `block` until it has `records` of them, which is more than it has now. Returns the
    /// chunk, and the last that it moved.
    pub fn take(&mut self, block: &mut Gathered, records: usize) -> (&[u8], &Span) {
        let room = records - block.views.len();
        if self.spans.len() == 0 {
            self.take_lines(block, room)
        } else {
            self.take_spans(block, room)
        }
        (&self.bytes, &self.last)
    }

    fn take_lines(&mut self, block: &mut Gathered, room: usize) {
        let (chunk, buffer) = (&self.bytes[self.taken..], block.buffers.len() as u32);
        let (mut start, mut last) = (0, 0..0);
        let unterminated = (chunk.last() != Some(&b'\n')).then_some(chunk.len());
        for end in memchr_iter(b'\n', chunk).chain(unterminated).take(room) {
            let line = &chunk[start..end];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            block.views.push(make_view(line, buffer, start as u32));
            (last, start) = (start..start + line.len(), chunk.len().min(end + 1));
        }
        let (origin, first) = (self.origin, self.last.line + 1);
        self.last.line += (block.views.len() - block.places.len()) as u64;
        self.last.bytes = self.taken + last.start..self.taken + last.end;
        block.places.extend((first..self.last.line + 1).map(|line| origin.at(line)));
        block.buffers.push(self.bytes.slice_with_length(self.taken, start));
        block.bytes += start;
        self.taken += start;
    }

    fn take_spans(&mut self, block: &mut Gathered, room: usize) {
        let (buffer, spans) = (block.buffers.len() as u32, self.spans.as_slice());
        let first = spans[0].bytes.start;
        self.last = spans[room.min(spans.len()) - 1].clone();
        for Span { bytes, line, .. } in self.spans.by_ref().take(room) {
            block.views.push(make_view(&self.bytes[bytes.clone()], buffer, (bytes.start - first) as u32));
            block.places.push(self.origin.at(line));
        }
        block.buffers.push(self.bytes.slice_with_length(first, self.last.bytes.end - first));
        block.bytes += self.last.bytes.end - first;
        if self.spans.len() == 0 {
            self.taken = self.bytes.len();
        }
    }
}

impl Gathered {
    pub fn records(&self) -> usize {
        self.views.len()
    }

    pub fn into_block(self) -> RecordBatch {
        // SAFETY: `Unread` made each view from the bytes that it points at.
        let records = unsafe { BinaryViewArray::new_unchecked(self.views.into(), self.buffers.into(), None) };
        raw_block(self.places, records)
    }
}
