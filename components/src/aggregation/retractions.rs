//! Rows as they were last emitted, which the next emission takes back. An aggregate that emits on ticks
//! holds them across barriers, so checkpoints have them: each field as optional [`sortable`] bytes.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use orientstream_runtime::Failure;

use super::sortable;
use super::table::Layout;
use crate::shape::{FIRST_FIELD, block_of_fields, placeholder};
use crate::stored::{ensure, put, take};

#[derive(Default)]
pub struct Retractions {
    /// Each with its rows' entries.
    blocks: Vec<(RecordBatch, Vec<u32>)>,
    /// The first blocks, this many, are in `bytes` too.
    encoded: usize,
    bytes: Vec<u8>,
    ranges: HashMap<u32, Range<usize>>,
}

impl Retractions {
    pub fn push(&mut self, rows: RecordBatch, entries: Vec<u32>) {
        self.blocks.push((rows, entries));
    }

    pub fn take(&mut self) -> impl Iterator<Item = RecordBatch> + use<> {
        std::mem::take(self).blocks.into_iter().map(|(rows, _)| rows)
    }

    /// Encodes the rows that have come since the last call.
    pub fn encode(&mut self, layout: &Layout) {
        let mut buffer = Vec::new();
        for (rows, entries) in &self.blocks[self.encoded..] {
            let fields = stored_fields(layout).map(|(field, _)| rows.column(FIRST_FIELD + field));
            let fields: Vec<_> = fields.map(|field| (field, sortable::encoder(field))).collect();
            for (row, entry) in entries.iter().enumerate() {
                let start = self.bytes.len();
                put(&mut self.bytes, &fields.len());
                for (field, encode) in &fields {
                    put(&mut self.bytes, &field.is_valid(row).then(|| encode(row, &mut buffer)));
                }
                self.ranges.insert(*entry, start..self.bytes.len());
            }
        }
        self.encoded = self.blocks.len();
    }

    /// Nothing, if the entry has no row to take back.
    pub fn encoded(&self, entry: u32) -> &[u8] {
        self.ranges.get(&entry).map_or(&[], |range| &self.bytes[range.clone()])
    }

    pub fn restore(&mut self, mut rows: Vec<(u32, &[u8])>, layout: &Layout) -> Result<(), Failure> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut fields = vec![placeholder(rows.len()); stored_fields(layout).count()];
        rows.iter_mut().try_for_each(|(_, rest)| ensure(take::<usize>(rest)? == fields.len()))?;
        for (field, kind) in stored_fields(layout) {
            let values: Vec<_> = rows.iter_mut().map(|(_, rest)| take(rest)).collect::<Result<_, _>>()?;
            fields[field] = sortable::decode(values.into_iter(), &kind);
        }
        self.push(block_of_fields(fields, rows.len()), rows.into_iter().map(|(entry, _)| entry).collect());
        Ok(())
    }
}

/// The positions and types of a row's fields, in the order in which they are stored.
fn stored_fields(layout: &Layout) -> impl Iterator<Item = (usize, DataType)> {
    let folds = layout.stored_order().into_iter().map(|index| {
        let fold = &layout.folds[index];
        (layout.key_types.len() + index, fold.fold.result_type(&fold.argument_type))
    });
    layout.key_types.iter().cloned().enumerate().chain(folds)
}
