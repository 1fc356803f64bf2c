//! A spout's second stage, which turns raw records into fields on as many executors as it needs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, RecordBatch, StringViewArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Fields};
use orientstream_runtime::{Bolt, Context, Ending, Failure, Output, Route};
use orientstream_spec::choice_setting;
use orientstream_spec::manifest::Placed;
use parking_lot::Mutex;

use super::{JsonReader, MAX_RECORD_BYTES};
use crate::dead_letters::{DeadLetters, Fault};
use crate::plan::{Site, Stage, Stream};
use crate::shape::{FIRST_FIELD, RAW, Shape, block_of, placeholder};
use crate::types;

/// A field that none of this many records has is probably misspelt.
const RECORDS_BEFORE_WARNING: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    Lines,
    Json,
}

choice_setting!(InputFormat { "lines" => InputFormat::Lines, "json" => InputFormat::Json });

/// How a spout's records are decoded.
pub struct Decoding {
    format: InputFormat,
    fields: Vec<(String, DataType)>,
    raw: Option<String>,
}

impl Decoding {
    /// From a spout's `format`, `fields` and `raw`.
    pub fn read(
        site: &mut Site,
        format: &Placed<InputFormat>,
        fields: Option<&Placed<types::Fields>>,
        raw: Option<&Placed<String>>,
    ) -> Option<Self> {
        let mut decoding = match (format.value, fields) {
            (InputFormat::Lines, None) => Self::lines(),
            (InputFormat::Lines, Some(fields)) => {
                return site.refuse(
                    fields.place,
                    "reads lines, which have the one field `line`",
                    "remove `fields`, or write `format: json`",
                );
            }
            (InputFormat::Json, Some(fields)) => Self::json(types::declared(&fields.value)),
            (InputFormat::Json, None) if raw.is_some() => Self::json(Vec::new()),
            // Fields that are written but wrong have been reported already.
            (InputFormat::Json, None) if site.component.node.get("fields").is_some() => return None,
            (InputFormat::Json, None) => {
                return site.refuse(
                    format.place,
                    "reads JSON but names no `fields`",
                    "add `fields:` with a `name: type` for each",
                );
            }
        };
        if let Some(raw) = raw.filter(|raw| decoding.fields.iter().any(|(name, _)| *name == raw.value)) {
            return site.refuse(
                raw.place,
                &format!("already has a field `{}`", raw.value),
                "give `raw` another name",
            );
        }
        decoding.raw = raw.map(|raw| raw.value.clone());
        Some(decoding)
    }

    pub fn lines() -> Self {
        Self { format: InputFormat::Lines, fields: vec![("line".to_owned(), DataType::Utf8View)], raw: None }
    }

    pub fn json(fields: Vec<(String, DataType)>) -> Self {
        Self { format: InputFormat::Json, fields, raw: None }
    }

    /// Adds a spout's reader and the stage that decodes its blocks.
    pub fn add(self, site: &mut Site, reader: Stage) -> Stream {
        let records = site.add(reader);
        let raw = self.raw.clone().map(|name| (name, DataType::BinaryView));
        let shape = Shape::new(self.fields.iter().cloned().chain(raw));
        let width = shape.width();
        let stage = Stage::cloning("decode", move |opening| {
            let fields: Fields =
                self.fields.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect();
            Ok(Decode {
                format: self.format,
                wanted: (0..width).map(|column| opening.wants(0, column)).collect(),
                sightings: Arc::new(Mutex::new(Some(Sightings {
                    records: 0,
                    seen: vec![false; fields.len()],
                }))),
                fields,
                context: opening.context.clone(),
                dead_letters: opening.dead_letters.clone(),
            })
        });
        site.add(stage.fed(&[records], Route::Shuffle, []).can_fail(true).emits(shape, []))
    }
}

/// Which fields the first records had.
struct Sightings {
    records: usize,
    seen: Vec<bool>,
}

#[derive(Clone)]
struct Decode {
    format: InputFormat,
    fields: Fields,
    wanted: Vec<bool>,
    /// `None` once the warning is due.
    sightings: Arc<Mutex<Option<Sightings>>>,
    context: Context,
    dead_letters: DeadLetters,
}

/// The decoded fields, the rows that have none, and the faults among those.
#[derive(Default)]
struct Decoded {
    fields: Vec<ArrayRef>,
    skipped: Vec<usize>,
    faults: Vec<Fault>,
}

impl Decoded {
    fn fail(&mut self, row: usize, reason: String) {
        self.skipped.push(row);
        self.faults.push((row, reason));
    }

    /// The record in `row`, unless it is null or too large.
    #[inline]
    fn admit<'a>(&mut self, row: usize, record: Option<&'a [u8]>) -> Option<&'a [u8]> {
        match record {
            Some(record) if record.len() <= MAX_RECORD_BYTES => return Some(record),
            Some(_) => self.fail(row, "the record is larger than 16MiB".to_owned()),
            None => self.skipped.push(row),
        }
        None
    }
}

impl Decode {
    fn json(&self, records: &BinaryViewArray) -> Decoded {
        let mut decoded = Decoded::default();
        let wanted = &self.wanted[FIRST_FIELD..FIRST_FIELD + self.fields.len()];
        let mut reader = JsonReader::new(&self.fields, wanted, records.len());
        for (row, record) in records.iter().enumerate() {
            let record = record.filter(|record| !record.trim_ascii_start().is_empty());
            if let Some(Err(reason)) = decoded.admit(row, record).map(|record| reader.push(record)) {
                decoded.fail(row, reason);
            }
        }
        self.note_sightings(records.len() - decoded.skipped.len(), reader.seen(), false);
        Decoded { fields: reader.finish(), ..decoded }
    }

    fn note_sightings(&self, records: usize, seen: &[bool], last: bool) {
        let mut sightings = self.sightings.lock();
        let due = sightings.take_if(|so_far| {
            so_far.records += records;
            so_far.seen.iter_mut().zip(seen).for_each(|(so_far, seen)| *so_far |= seen);
            last || so_far.records >= RECORDS_BEFORE_WARNING
        });
        if let Some(Sightings { records: records @ 1.., seen }) = due {
            for (field, _) in self.fields.iter().zip(seen).filter(|(_, seen)| !seen) {
                let records = records.min(RECORDS_BEFORE_WARNING);
                self.context
                    .warn(&format!("none of the first {records} records has the field `{}`", field.name()));
            }
        }
    }
}

/// Finds the lines that are not text. The good ones are used where they lie.
fn check_lines(records: &BinaryViewArray) -> Decoded {
    let mut decoded = Decoded::default();
    for (row, record) in records.iter().enumerate() {
        if let Some(Err(error)) =
            decoded.admit(row, record).filter(|line| !line.is_ascii()).map(std::str::from_utf8)
        {
            decoded.fail(row, format!("the line is not UTF-8 at byte {}", error.valid_up_to() + 1));
        }
    }
    decoded
}

impl Bolt for Decode {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let records = batch.column(RAW).as_binary_view();
        let mut decoded = match self.format {
            InputFormat::Lines => check_lines(records),
            InputFormat::Json => self.json(records),
        };
        self.dead_letters.report(&Shape::new([]), batch, &decoded.faults, out)?;
        let mut good = batch.clone();
        if !decoded.skipped.is_empty() {
            let mut keep = vec![true; batch.num_rows()];
            decoded.skipped.iter().for_each(|row| keep[*row] = false);
            good = filter_record_batch(batch, &BooleanArray::from(keep))?;
        }
        if self.format == InputFormat::Lines {
            // SAFETY: `check_lines` has found every line that is not UTF-8, and those were filtered out.
            let lines: StringViewArray =
                unsafe { good.column(RAW).as_binary_view().clone().to_string_view_unchecked() };
            decoded.fields.push(Arc::new(lines));
        }
        let rows = good.num_rows();
        let columns = good.columns().iter().cloned().chain(decoded.fields).chain([good.column(RAW).clone()]);
        let columns = columns
            .zip(&self.wanted)
            .map(|(column, wanted)| if *wanted { column } else { placeholder(rows) });
        out.emit(block_of(columns.collect(), rows));
        Ok(())
    }

    fn finish(&mut self, _: Ending, _: &mut Output) -> Result<(), Failure> {
        self.note_sightings(0, &[], true);
        Ok(())
    }
}
