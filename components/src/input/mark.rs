//! How far a file has been read, in a form that shows whether it is still that file.
//!
//! A mark names the last record that was taken, not the place after it. That record is cut again on
//! resuming, which needs next to none of a cutter's state and shows whether it has grown since.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::chunks::Span;
use crate::formats::MAX_RECORD_BYTES;

const HEAD_BYTES: usize = 64 << 10;
/// How much is compared on each side of the record's start.
const NEAR_BYTES: usize = 4 << 10;

/// Offsets count the file's text once it is unpacked and transcoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub start: u64,
    length: usize,
    pub line: u64,
    /// The bytes before `start` that `near_hash` covers.
    pub before: usize,
    near_hash: u64,
    head_hash: u64,
    pub cr_ends_lines: Option<bool>,
    /// Whether a JSON document is an item of an array. `None` where records are lines or rows.
    pub in_array: Option<bool>,
}

/// The start of a file's text.
#[derive(Default)]
pub struct Head(Vec<u8>);

impl Head {
    /// `text` starts at `offset`, which is not beyond what was seen before.
    pub fn note(&mut self, offset: u64, text: &[u8]) {
        if offset < HEAD_BYTES as u64 {
            self.0.truncate(offset as usize);
            self.0.extend_from_slice(&text[..text.len().min(HEAD_BYTES - self.0.len())]);
        }
    }

    /// `None` if too little has been seen.
    fn hash_before(&self, offset: u64) -> Option<u64> {
        self.0.get(..offset.min(HEAD_BYTES as u64) as usize).map(xxh3_64)
    }
}

/// How much of a record past the limit is passed on depends on how it was read.
fn capped(length: usize) -> usize {
    length.min(MAX_RECORD_BYTES + 1)
}

impl Mark {
    /// Of a `record` in a `chunk` that starts at `offset`.
    pub fn new(head: &Head, offset: u64, chunk: &[u8], record: &Span, cr_ends_lines: Option<bool>) -> Self {
        let (at, length) = (record.bytes.start, capped(record.bytes.len()));
        let (start, before) = (offset + at as u64, at.min(NEAR_BYTES));
        Self {
            start,
            length,
            line: record.line,
            before,
            near_hash: xxh3_64(&chunk[at - before..at + length.min(NEAR_BYTES)]),
            head_hash: head.hash_before(start).unwrap_or_default(),
            cr_ends_lines,
            in_array: record.in_array,
        }
    }

    /// `None` if too little has been seen.
    pub fn has_head(&self, head: &Head) -> Option<bool> {
        head.hash_before(self.start).map(|hash| hash == self.head_hash)
    }

    /// Where the text that `is_near` compares begins.
    pub fn near_start(&self) -> u64 {
        self.start.saturating_sub(self.before as u64)
    }

    /// `None` if `text` is too short to tell.
    pub fn is_near(&self, text: &[u8]) -> Option<bool> {
        let near = text.get(..self.before.saturating_add(self.length.min(NEAR_BYTES)))?;
        Some(xxh3_64(near) == self.near_hash)
    }

    pub fn has_length(&self, length: usize) -> bool {
        capped(length) == self.length
    }
}
