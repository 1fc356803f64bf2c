//! Chunks of whole records, and blocks gathered from them. A block's records are views into the chunks,
//! so none is copied.

use std::io;
use std::ops::Range;
use std::time::{Duration, Instant};

use arrow::array::{BinaryViewArray, RecordBatch, make_view};
use arrow::buffer::Buffer;
use memchr::memchr_iter;

use crate::places::{Origin, raw_block};

pub enum Chunk {
    /// What follows comes from the start of the file with this name.
    Start(Origin, String),
    /// Whole lines, and when they were read. The last line may lack its newline.
    Lines(Vec<u8>, Instant),
    /// Records that need not be lines, of which there is at least one.
    Records(Vec<u8>, Vec<Span>, Instant),
    /// No whole record came in time.
    Pending,
    End,
}

/// Where a record lies in its chunk, and the line of the file on which it starts.
pub struct Span {
    pub bytes: Range<usize>,
    pub line: u64,
}

pub trait Chunks: Send {
    /// About `bytes` of records. Only a live source waits, and for `patience` at most.
    fn next(&mut self, bytes: usize, patience: Duration) -> io::Result<Chunk>;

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
    /// Empty for a chunk of lines.
    spans: std::vec::IntoIter<Span>,
    origin: Origin,
    lines_taken: u64,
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
    pub fn new(origin: Origin) -> Self {
        Self { bytes: Buffer::default(), spans: Vec::new().into_iter(), origin, lines_taken: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// With no `spans`, each line is a record.
    pub fn refill(&mut self, bytes: Vec<u8>, spans: Vec<Span>) {
        (self.bytes, self.spans) = (Buffer::from_vec(bytes), spans.into_iter());
    }

    /// Moves records into `block` until it has `records` of them.
    pub fn take(&mut self, block: &mut Gathered, records: usize) {
        let room = records - block.views.len();
        if self.spans.len() == 0 { self.take_lines(block, room) } else { self.take_spans(block, room) }
    }

    fn take_lines(&mut self, block: &mut Gathered, room: usize) {
        let (chunk, buffer, mut start) = (&self.bytes, block.buffers.len() as u32, 0);
        let unterminated = (chunk.last() != Some(&b'\n')).then_some(chunk.len());
        for end in memchr_iter(b'\n', chunk).chain(unterminated).take(room) {
            let line = &chunk[start..end];
            block.views.push(make_view(line.strip_suffix(b"\r").unwrap_or(line), buffer, start as u32));
            start = chunk.len().min(end + 1);
        }
        let (origin, first) = (self.origin, self.lines_taken + 1);
        self.lines_taken += (block.views.len() - block.places.len()) as u64;
        block.places.extend((first..self.lines_taken + 1).map(|line| origin.at(line)));
        block.buffers.push(chunk.slice_with_length(0, start));
        block.bytes += start;
        self.bytes = chunk.slice(start);
    }

    fn take_spans(&mut self, block: &mut Gathered, room: usize) {
        let buffer = block.buffers.len() as u32;
        let first = self.spans.as_slice()[0].bytes.start;
        let mut end = first;
        for Span { bytes, line } in self.spans.by_ref().take(room) {
            end = bytes.end;
            block.views.push(make_view(&self.bytes[bytes.clone()], buffer, (bytes.start - first) as u32));
            block.places.push(self.origin.at(line));
        }
        block.buffers.push(self.bytes.slice_with_length(first, end - first));
        block.bytes += end - first;
        if self.spans.len() == 0 {
            self.bytes = Buffer::default();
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
