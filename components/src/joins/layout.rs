//! What a join of two streams keeps of each side, and how two kept rows become one of its output.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::DataType;
use orientstream_runtime::Failure;

use super::Within;
use crate::packed::{Packed, unpack};
use crate::shape::{RETRACT, block_of, placeholder};

#[derive(Clone)]
pub struct Layout {
    pub sides: [Side; 2],
    /// Inputs from this number on are the right side.
    pub first_right_input: usize,
    pub within: Within,
    /// Whether a left row with no match is emitted with nulls.
    pub pads: bool,
    /// Whether the output is updating.
    pub updating: bool,
    pub width: usize,
}

#[derive(Clone)]
pub struct Side {
    pub keys: Vec<usize>,
    /// The column by which its rows expire.
    pub time: Option<usize>,
    pub updating: bool,
    pub kept: Vec<Kept>,
}

#[derive(Clone)]
pub struct Kept {
    /// `None` for the row's number.
    pub input: Option<usize>,
    pub output: Option<usize>,
    pub kind: DataType,
}

/// Those that are read from the join, or that stand in one of the input's columns `always`.
pub fn pruned(kept: &[Kept], always: &[usize], wanted: &[Vec<bool>]) -> Vec<Kept> {
    let is_needed = |it: &&Kept| {
        it.output.is_some_and(|at| wanted[0].get(at) == Some(&true))
            || it.input.is_some_and(|at| always.contains(&at))
    };
    kept.iter().filter(is_needed).cloned().collect()
}

/// Joined rows, not yet unpacked.
#[derive(Default)]
pub struct Pairs {
    sides: [Packed; 2],
    retracted: Vec<bool>,
}

impl Pairs {
    /// `own` is the row of `side`, and `other` that of the other side or empty for nulls.
    #[inline]
    pub fn push(&mut self, side: usize, own: &[u8], other: &[u8], retracted: bool) {
        self.sides[side].push(own);
        self.sides[1 - side].push(other);
        self.retracted.push(retracted);
    }

    pub fn rows(&self) -> usize {
        self.retracted.len()
    }

    /// Empties it into a block.
    pub fn take(&mut self, layout: &Layout) -> Result<RecordBatch, Failure> {
        let rows = self.rows();
        let mut columns = vec![placeholder(rows); layout.width];
        for (packed, side) in self.sides.iter_mut().zip(&layout.sides) {
            let values = unpack(packed.iter(), side.kept.iter().map(|kept| &kept.kind))?;
            for (kept, values) in side.kept.iter().zip(values) {
                kept.output.into_iter().for_each(|output| columns[output] = values.clone());
            }
            packed.clear();
        }
        let retracted = std::mem::take(&mut self.retracted);
        if layout.updating {
            columns[RETRACT] = Arc::new(BooleanArray::from(retracted));
        }
        Ok(block_of(columns, rows))
    }
}
