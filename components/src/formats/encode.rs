//! Rows as a sink writes them. Of an updating stream's rows in one block, each key's last is written.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use orientstream_runtime::{Failure, Keys};
use orientstream_spec::choice_setting;
use orientstream_spec::manifest::{Placed, suggest};

use super::JsonWriter;
use super::csv_writer::CsvWriter;
use super::json_writer::{WriteValue, value_writer};
use crate::plan::Site;
use crate::shape::{Shape, retractions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    Json,
    Lines,
    Raw,
    Csv,
    Tsv,
}

choice_setting!(OutputFormat {
    "json" => OutputFormat::Json,
    "lines" => OutputFormat::Lines,
    "raw" => OutputFormat::Raw,
    "csv" => OutputFormat::Csv,
    "tsv" => OutputFormat::Tsv,
});

#[derive(Clone)]
pub struct Encoder {
    value: Value,
    /// The key of an updating stream, with its writer.
    key: Option<(Vec<usize>, JsonWriter)>,
    reads: Vec<usize>,
}

#[derive(Clone)]
enum Value {
    Object(JsonWriter),
    Cells(CsvWriter),
    /// One column as it is.
    Bare(usize),
    Nothing,
}

/// One record to write.
pub struct Row<'a> {
    /// Its row in the block.
    pub index: usize,
    /// In an updating stream, a JSON object of the key columns. It is there for deletes, and otherwise
    /// only on request.
    pub key: Option<&'a [u8]>,
    /// `None` when the key's row has gone.
    pub value: Option<&'a [u8]>,
}

impl Encoder {
    pub fn plan(site: &mut Site, format: &Placed<OutputFormat>, shape: &Shape) -> Option<Self> {
        Self::plan_of(site, format, shape, shape.columns().collect())
    }

    /// Like [`Encoder::plan`], for values that have only `columns`.
    pub fn plan_of(
        site: &mut Site,
        format: &Placed<OutputFormat>,
        shape: &Shape,
        columns: Vec<usize>,
    ) -> Option<Self> {
        if shape.key.is_some() && shape.names().any(|name| name == "_deleted") {
            let message =
                "reads an updating stream with a field `_deleted`, which is how deleted rows are marked";
            return site.refuse(format.place, message, "rename the field");
        }
        let bytes: Vec<usize> =
            columns.iter().copied().filter(|it| *shape.data_type(*it) == DataType::BinaryView).collect();
        let value = match (format.value, shape.find("line").filter(|it| columns.contains(it)), &bytes[..]) {
            (OutputFormat::Json, ..) => Value::Object(JsonWriter::new(shape, columns.clone())),
            (OutputFormat::Csv, ..) => Value::Cells(CsvWriter::new(shape, columns.clone(), b',')),
            (OutputFormat::Tsv, ..) => Value::Cells(CsvWriter::new(shape, columns.clone(), b'\t')),
            _ if shape.key.is_some() => {
                return site.refuse(
                    format.place,
                    "reads an updating stream, whose keys this format cannot show",
                    "write `format: json`",
                );
            }
            (OutputFormat::Lines, ..) if columns.len() == 1 => Value::Bare(columns[0]),
            (OutputFormat::Lines, Some(column), _) | (OutputFormat::Raw, _, &[column]) => Value::Bare(column),
            (OutputFormat::Lines, ..) => {
                let fix = suggest("write `format: json`, or `select` one of", "", shape.names());
                return site.refuse(
                    format.place,
                    "writes lines, which needs one field or a field named `line`",
                    &fix,
                );
            }
            (OutputFormat::Raw, ..) => {
                let message = format!(
                    "writes raw records, which needs one field of bytes, and its input has {}",
                    bytes.len()
                );
                return site.refuse(
                    format.place,
                    &message,
                    "give the spout `raw: NAME`, and pass that field on",
                );
            }
        };
        let reads = if let Value::Bare(column) = value { vec![column] } else { columns };
        Some(Self::new(value, reads, shape))
    }

    pub fn json(shape: &Shape) -> Self {
        Self::new(Value::Object(JsonWriter::new(shape, shape.columns())), shape.columns().collect(), shape)
    }

    /// For a sink that encodes `columns` itself. Every value is empty.
    pub fn of_keys(shape: &Shape, columns: Vec<usize>) -> Self {
        Self::new(Value::Nothing, columns, shape)
    }

    fn new(value: Value, mut reads: Vec<usize>, shape: &Shape) -> Self {
        reads.extend(shape.key.iter().flatten());
        let key = shape.key.clone().map(|key| (key.clone(), JsonWriter::new(shape, key)));
        Self { value, key, reads }
    }

    /// For a table, makes each delete a row of its own, and returns the header.
    pub fn for_file(&mut self, escape_formulas: bool) -> Option<Vec<u8>> {
        let Value::Cells(writer) = &mut self.value else { return None };
        (writer.marks_deletes, writer.escapes_formulas) = (true, escape_formulas);
        Some(writer.header())
    }

    /// The columns that the sink's stage must declare.
    pub fn reads(&self) -> Vec<usize> {
        self.reads.clone()
    }

    /// Calls `write` for each record of `batch`, in order.
    pub fn encode(
        &self,
        batch: &RecordBatch,
        with_keys: bool,
        mut write: impl FnMut(Row) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let write_value = self.value_writer(batch);
        let key_rows = self.key.as_ref().map(|(_, writer)| writer.rows(batch));
        let marks_deletes = matches!(&self.value, Value::Cells(writer) if writer.marks_deletes);
        let retracted = retractions(batch).filter(|_| !marks_deletes);
        let (mut key, mut value) = (Vec::new(), Vec::new());
        for index in self.current_rows(batch) {
            let gone = retracted.is_some_and(|retracted| retracted.value(index));
            let key_rows = key_rows.as_ref().filter(|_| gone || with_keys);
            key.clear();
            value.clear();
            key_rows.inspect(|rows| rows.write(index, &mut key));
            if !gone {
                write_value(index, &mut value);
            }
            write(Row { index, key: key_rows.map(|_| &key[..]), value: (!gone).then_some(&value[..]) })?;
        }
        Ok(())
    }

    /// The rows that no later row of the block replaces.
    fn current_rows(&self, batch: &RecordBatch) -> Vec<usize> {
        let (Some((key, _)), Some(_)) = (&self.key, retractions(batch)) else {
            return (0..batch.num_rows()).collect();
        };
        let keys = Keys::of(batch, key);
        let mut seen = hashbrown::HashSet::new();
        let mut rows: Vec<usize> =
            (0..batch.num_rows()).rev().filter(|row| seen.insert(keys.get(*row))).collect();
        rows.reverse();
        rows
    }

    fn value_writer<'a>(&'a self, batch: &'a RecordBatch) -> WriteValue<'a> {
        let column = match &self.value {
            Value::Bare(column) => batch.column(*column),
            Value::Nothing => return Box::new(|_, _| {}),
            Value::Cells(writer) => return writer.rows(batch),
            Value::Object(writer) => {
                let rows = writer.rows(batch);
                return Box::new(move |row, out| rows.write(row, out));
            }
        };
        let json = value_writer(column);
        Box::new(move |row, out| match column.data_type() {
            _ if column.is_null(row) => {}
            DataType::Utf8View => out.extend_from_slice(column.as_string_view().value(row).as_bytes()),
            DataType::BinaryView => out.extend_from_slice(column.as_binary_view().value(row)),
            DataType::Date32 | DataType::Timestamp(..) => {
                json(row, out);
                out.retain(|byte| *byte != b'"');
            }
            _ => json(row, out),
        })
    }
}
