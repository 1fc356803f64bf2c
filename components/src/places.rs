//! Where records came from, packed into 64 bits so that it can travel with them.

use std::sync::Arc;

use arrow::array::{Array, BinaryViewArray, RecordBatch, UInt64Array};
use parking_lot::Mutex;

use crate::shape::{block_of, placeholder};

/// Room for a million files or partitions, each of 17 million million records.
const OFFSET_BITS: u32 = 44;
const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;

/// The names of a topology's files and partitions.
#[derive(Clone, Default)]
pub struct Places(Arc<Mutex<Vec<String>>>);

/// One file or partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin(u64);

/// The number of the file or partition that a place is in.
#[inline]
pub fn origin_of(place: u64) -> u64 {
    place >> OFFSET_BITS
}

impl Origin {
    pub fn of(place: u64) -> Self {
        Self(place & !OFFSET_MASK)
    }

    pub fn at(self, offset: u64) -> u64 {
        self.0 | offset & OFFSET_MASK
    }
}

impl Places {
    /// Registers an origin whose places read as `prefix` and then a number: `events.jsonl:`.
    pub fn origin(&self, prefix: String) -> Origin {
        let mut prefixes = self.0.lock();
        prefixes.push(prefix);
        Origin((prefixes.len() as u64 - 1) << OFFSET_BITS)
    }

    pub fn show(&self, place: u64) -> String {
        format!("{}{}", self.0.lock()[(place >> OFFSET_BITS) as usize], place & OFFSET_MASK)
    }
}

/// The block that a spout's reader cuts: undecoded records and their places. A null record is skipped.
pub fn raw_block(places: Vec<u64>, records: BinaryViewArray) -> RecordBatch {
    let rows = records.len();
    block_of(
        vec![Arc::new(UInt64Array::from(places)), Arc::new(records), placeholder(rows), placeholder(rows)],
        rows,
    )
}
