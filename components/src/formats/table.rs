//! A whole file as one batch, read as a spout would read it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, UInt64Type};
use orientstream_runtime::Failure;

use super::Decoding;
use super::records::{Decoded, Decoder};
use crate::input::{Chunk, Chunks, FileChunks, Gathered, InputFile, Unread};
use crate::places::{Origin, Places};
use crate::shape::PLACE;

const CHUNK_BYTES: usize = 1 << 20;

/// The batch has the fields of `decoding` under their names, and no other columns. A table with a gap
/// would give wrong answers, so a bad row fails with its place, and so does a field that no row has.
pub fn load_table(path: &Path, decoding: &Decoding) -> Result<RecordBatch, Failure> {
    let cannot_read = |why: String| Failure::new(format!("cannot read {}: {why}", path.display()));
    let (decoder, places) = (Decoder::new(decoding, |_| true), Places::default());
    let files = vec![InputFile::new(Some(path.to_owned()))];
    let mut chunks = FileChunks::open(files, false, decoding.clone(), places.clone(), None, |_| {})?;
    let schema = Arc::new(Schema::new(decoder.fields.clone()));
    let (mut unread, mut parts) = (Unread::new(Origin::default(), 0), Vec::new());
    let mut missing = vec![true; decoder.fields.len()];
    loop {
        match chunks.next(CHUNK_BYTES, Duration::from_secs(1)).map_err(|it| cannot_read(it.to_string()))? {
            Chunk::Start { origin, .. } => unread = Unread::new(origin, 0),
            Chunk::Lines(bytes, _) => unread.refill(bytes, Vec::new()),
            Chunk::Records(bytes, spans, _) => unread.refill(bytes, spans),
            Chunk::Pending | Chunk::Skipped => {}
            Chunk::End => break,
        }
        if unread.is_empty() {
            continue;
        }
        let mut block = Gathered::default();
        unread.take(&mut block, usize::MAX);
        let block = block.into_block();
        let Decoded { fields, faults, seen, .. } = decoder.decode(&block)?;
        let place = |row: usize| block.column(PLACE).as_primitive::<UInt64Type>().value(row);
        if let Some((row, reason)) = faults.first() {
            return Err(Failure::new(format!("{}: {reason}", places.show(place(*row)))));
        }
        let layout = decoding.layouts.of(Origin::of(place(0)));
        for (field, missing) in missing.iter_mut().enumerate() {
            *missing &= !seen[field] || layout.as_ref().is_some_and(|layout| layout.cells[field].is_none());
        }
        parts.push(RecordBatch::try_new(schema.clone(), fields)?);
    }
    let table = concat_batches(&schema, &parts)?;
    match missing.iter().position(|missing| *missing).filter(|_| table.num_rows() > 0) {
        Some(field) => Err(cannot_read(format!("no row has the field `{}`", schema.field(field).name()))),
        None => Ok(table),
    }
}
