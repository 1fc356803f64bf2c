//! Decodes one block of raw records, in any format.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, RecordBatch, StringViewArray};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Field, Fields, UInt64Type};
use orientstream_runtime::Failure;

use super::avro::{AvroReader, WriterSchemas};
use super::csv_reader::CsvReader;
use super::{Decoding, InputFormat, JsonReader, Layout, Layouts, MAX_RECORD_BYTES, Notation};
use crate::dead_letters::Fault;
use crate::places::Origin;
use crate::shape::{PLACE, RAW};

#[derive(Clone)]
pub struct Decoder {
    format: InputFormat,
    pub fields: Fields,
    wanted: Vec<bool>,
    notation: Notation,
    layouts: Layouts,
    /// For rows that come from no file.
    positional: Arc<Layout>,
    /// For Avro.
    pub schemas: Option<Arc<WriterSchemas>>,
}

pub struct Decoded {
    /// The raw records that were good, and their fields.
    pub good: RecordBatch,
    pub fields: Vec<ArrayRef>,
    pub faults: Vec<Fault>,
    /// Whether any record had each field.
    pub seen: Vec<bool>,
}

/// The rows that have no fields, and the faults among those.
#[derive(Default)]
struct Rejects {
    skipped: Vec<usize>,
    faults: Vec<Fault>,
}

impl Rejects {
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

impl Decoder {
    /// A field that is not `wanted` becomes a placeholder.
    pub fn new(decoding: &Decoding, wanted: impl Fn(usize) -> bool) -> Self {
        Self {
            format: decoding.format,
            fields: decoding.fields.iter().map(|(name, kind)| Field::new(name, kind.clone(), true)).collect(),
            wanted: (0..decoding.fields.len()).map(wanted).collect(),
            notation: decoding.dialect.notation.clone(),
            layouts: decoding.layouts.clone(),
            positional: Arc::new(Layout::positional(decoding, decoding.dialect.delimiter)),
            schemas: None,
        }
    }

    pub fn decode(&self, batch: &RecordBatch) -> Result<Decoded, Failure> {
        let records = batch.column(RAW).as_binary_view();
        let (mut rejects, mut seen) = (Rejects::default(), vec![true; self.fields.len()]);
        let mut fields = match self.format {
            InputFormat::Lines => {
                check_lines(records, &mut rejects);
                Vec::new()
            }
            InputFormat::Json => self.json(records, &mut rejects, &mut seen),
            InputFormat::Avro => self.avro(records, &mut rejects, &mut seen)?,
            InputFormat::Csv | InputFormat::Tsv | InputFormat::Plt => self.rows(batch, &mut rejects),
        };
        let mut good = batch.clone();
        if !rejects.skipped.is_empty() {
            let mut keep = vec![true; batch.num_rows()];
            rejects.skipped.iter().for_each(|row| keep[*row] = false);
            good = filter_record_batch(batch, &BooleanArray::from(keep))?;
        }
        if self.format == InputFormat::Lines {
            // SAFETY: `check_lines` has found every line that is not UTF-8, and those were filtered out.
            let lines: StringViewArray =
                unsafe { good.column(RAW).as_binary_view().clone().to_string_view_unchecked() };
            fields.push(Arc::new(lines));
        }
        Ok(Decoded { good, fields, faults: rejects.faults, seen })
    }

    fn json(&self, records: &BinaryViewArray, rejects: &mut Rejects, seen: &mut [bool]) -> Vec<ArrayRef> {
        let mut reader = JsonReader::new(&self.fields, &self.wanted, records.len()).with(&self.notation);
        for (row, record) in records.iter().enumerate() {
            let record = record.filter(|record| !record.trim_ascii_start().is_empty());
            if let Some(Err(reason)) = rejects.admit(row, record).map(|record| reader.push(record)) {
                rejects.fail(row, reason);
            }
        }
        seen.copy_from_slice(reader.seen());
        reader.finish()
    }

    fn avro(
        &self,
        records: &BinaryViewArray,
        rejects: &mut Rejects,
        seen: &mut [bool],
    ) -> Result<Vec<ArrayRef>, Failure> {
        let schemas = self.schemas.as_ref().expect("Avro is planned with a registry").of(records)?;
        let mut reader = AvroReader::new(&schemas, &self.fields, &self.wanted, &self.notation);
        for (row, record) in records.iter().enumerate() {
            if let Some(Err(reason)) = rejects.admit(row, record).map(|record| reader.push(record)) {
                rejects.fail(row, reason);
            }
        }
        seen.copy_from_slice(&reader.seen);
        Ok(reader.finish())
    }

    fn rows(&self, batch: &RecordBatch, rejects: &mut Rejects) -> Vec<ArrayRef> {
        let records = batch.column(RAW).as_binary_view();
        let places = batch.column(PLACE).as_primitive::<UInt64Type>().values();
        let mut reader = CsvReader::new(&self.fields, &self.wanted, records.len(), self.positional.clone());
        let mut current = None;
        for (row, record) in records.iter().enumerate() {
            let origin = Origin::of(places[row]);
            if current.replace(origin) != Some(origin)
                && let Some(layout) = self.layouts.of(origin)
            {
                reader.set_layout(layout);
            }
            let record = record.filter(|record| !record.trim_ascii_start().is_empty());
            if let Some(Err(reason)) = rejects.admit(row, record).map(|record| reader.push(record)) {
                rejects.fail(row, reason);
            }
        }
        reader.finish()
    }
}

/// Finds the lines that are not text. The good ones are used where they lie.
fn check_lines(records: &BinaryViewArray, rejects: &mut Rejects) {
    for (row, record) in records.iter().enumerate() {
        if let Some(Err(error)) =
            rejects.admit(row, record).filter(|line| !line.is_ascii()).map(std::str::from_utf8)
        {
            let fix = "if its file is from Windows, set `encoding: windows-1252`";
            rejects.fail(row, format!("the line is not UTF-8 at byte {}; {fix}", error.valid_up_to() + 1));
        }
    }
}
