//! Rows as CSV or TSV, quoted as RFC 4180 says. Null is an empty cell, and a list or an object is JSON.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;

use super::escape_bytes;
use super::json_writer::{WriteValue, value_writer};
use crate::shape::{Shape, retractions};

#[derive(Clone)]
pub struct CsvWriter {
    shape: Shape,
    columns: Vec<usize>,
    delimiter: u8,
    /// Whether an updating stream gets a last column, `_deleted`.
    pub marks_deletes: bool,
    /// Whether text that a spreadsheet would run gets a `'` before it.
    pub escapes_formulas: bool,
}

impl CsvWriter {
    pub fn new(shape: &Shape, columns: Vec<usize>, delimiter: u8) -> Self {
        Self { shape: shape.clone(), columns, delimiter, marks_deletes: false, escapes_formulas: false }
    }

    fn deleted_by(&self) -> Option<&Vec<usize>> {
        self.shape.key.as_ref().filter(|_| self.marks_deletes)
    }

    /// With its newline.
    pub fn header(&self) -> Vec<u8> {
        let mut header = Vec::new();
        let names = self.columns.iter().map(|column| self.shape.name(*column));
        for name in names.chain(self.deleted_by().map(|_| "_deleted")) {
            self.text(name.as_bytes(), &mut header);
            header.push(self.delimiter);
        }
        header.pop();
        header.push(b'\n');
        header
    }

    pub fn rows<'a>(&'a self, batch: &'a RecordBatch) -> WriteValue<'a> {
        let cells: Vec<_> =
            self.columns.iter().map(|&column| (column, self.cell(batch.column(column)))).collect();
        let (key, retracted) = (self.deleted_by(), retractions(batch));
        Box::new(move |row, out| {
            let (start, gone) = (out.len(), retracted.is_some_and(|retracted| retracted.value(row)));
            for (column, write) in &cells {
                if batch.column(*column).is_valid(row)
                    && (!gone || key.is_some_and(|key| key.contains(column)))
                {
                    write(row, out);
                }
                out.push(self.delimiter);
            }
            match key {
                Some(_) => out.extend_from_slice(if gone { b"true" } else { b"false" }),
                // Readers would skip a row of nulls as blank.
                None if out.len() - start == cells.len() => {
                    out.pop();
                    out.extend_from_slice(b"\"\"");
                }
                None => _ = out.pop(),
            }
        })
    }

    fn cell<'a>(&'a self, column: &'a ArrayRef) -> WriteValue<'a> {
        let json = value_writer(column);
        match column.data_type() {
            DataType::Null => Box::new(|_, _| {}),
            DataType::Utf8View => {
                let texts = column.as_string_view();
                Box::new(move |row, out| self.text(texts.value(row).as_bytes(), out))
            }
            DataType::BinaryView => {
                let values = column.as_binary_view();
                Box::new(move |row, out| self.text(escape_bytes(values.value(row)).as_bytes(), out))
            }
            nested if nested.is_nested() => Box::new(move |row, out| {
                let start = out.len();
                json(row, out);
                self.text(&out.split_off(start), out);
            }),
            _ => Box::new(move |row, out| {
                let start = out.len();
                json(row, out);
                if out[start] == b'"' {
                    out.pop();
                    out.remove(start);
                }
            }),
        }
    }

    fn text(&self, text: &[u8], out: &mut Vec<u8>) {
        let escaped = self.escapes_formulas && could_be_formula(text);
        // A spreadsheet may split at another delimiter than ours, and so start a cell within the text.
        let others: &[u8] = if self.escapes_formulas { b",;\t" } else { b"" };
        let is_special =
            |byte: &u8| *byte == self.delimiter || b"\"\r\n".contains(byte) || others.contains(byte);
        if !escaped && !text.trim_ascii().is_empty() && !text.iter().any(is_special) {
            return out.extend_from_slice(text);
        }
        out.extend_from_slice(if escaped { b"\"'" } else { b"\"" });
        for byte in text {
            out.extend(std::iter::repeat_n(*byte, if *byte == b'"' { 2 } else { 1 }));
        }
        out.push(b'"');
    }
}

fn could_be_formula(text: &[u8]) -> bool {
    let starts = ["=", "+", "-", "@", "＝", "＋", "－", "＠"];
    matches!(text, [b'\t' | b'\r' | b'\n', ..])
        || starts.iter().any(|start| text.trim_ascii_start().starts_with(start.as_bytes()))
}
