//! Rows as JSON objects. Numbers keep every digit, and timestamps are RFC 3339 in UTC.

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use chrono::NaiveDate;
use serde::Serialize;

use super::json_scan::plain_text_end;
use super::{escape_bytes, iso};
use crate::shape::Shape;

#[derive(Clone)]
pub struct JsonWriter {
    /// Each column with its `"name":`.
    columns: Vec<(usize, Vec<u8>)>,
}

pub type WriteValue<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// A writer bound to one block.
pub struct JsonRows<'a>(Vec<(Vec<u8>, WriteValue<'a>)>);

impl JsonWriter {
    pub fn new(shape: &Shape, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { columns: columns.into_iter().map(|column| (column, label(shape.name(column)))).collect() }
    }

    /// Writes the fields that `batch` really carries.
    pub fn of_present(shape: &Shape, batch: &RecordBatch) -> Self {
        Self::new(shape, shape.columns().filter(|column| !batch.column(*column).data_type().is_null()))
    }

    pub fn rows<'a>(&self, batch: &'a RecordBatch) -> JsonRows<'a> {
        JsonRows(
            self.columns
                .iter()
                .map(|(column, label)| (label.clone(), value_writer(batch.column(*column))))
                .collect(),
        )
    }

    pub fn text(&self, batch: &RecordBatch, row: usize) -> String {
        let mut text = Vec::new();
        self.rows(batch).write(row, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    }
}

impl JsonRows<'_> {
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, (label, write)) in self.0.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            out.extend_from_slice(label);
            write(row, out);
        }
        out.push(b'}');
    }
}

fn label(name: &str) -> Vec<u8> {
    let mut label = Vec::new();
    plain(name, &mut label);
    label.push(b':');
    label
}

fn plain(value: impl Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &value).expect("memory takes any scalar");
}

/// Writes one column's values as JSON.
pub fn value_writer(array: &ArrayRef) -> WriteValue<'_> {
    macro_rules! each {
        ($typed:expr, |$value:ident| $json:expr) => {{
            let typed = $typed;
            Box::new(move |row, out| {
                let $value = typed.value(row);
                plain($json, out)
            })
        }};
    }
    let write: WriteValue = match array.data_type() {
        DataType::Utf8View => {
            let texts = array.as_string_view();
            Box::new(|row, out| match texts.value(row) {
                text if plain_text_end(text.as_bytes(), 0) == text.len() => {
                    out.push(b'"');
                    out.extend_from_slice(text.as_bytes());
                    out.push(b'"');
                }
                text => plain(text, out),
            })
        }
        DataType::BinaryView => each!(array.as_binary_view(), |bytes| escape_bytes(bytes)),
        DataType::Boolean => each!(array.as_boolean(), |truth| truth),
        DataType::Int32 => each!(array.as_primitive::<Int32Type>(), |number| number),
        DataType::Int64 => each!(array.as_primitive::<Int64Type>(), |number| number),
        DataType::Float64 => {
            let numbers = array.as_primitive::<Float64Type>();
            // JSON has no number for these, and null would lose them.
            Box::new(|row, out| match numbers.value(row) {
                number if number.is_finite() => plain(number, out),
                number if number.is_nan() => plain("NaN", out),
                number => plain(if number > 0.0 { "Infinity" } else { "-Infinity" }, out),
            })
        }
        DataType::Decimal128(_, scale) => {
            let (numbers, digits) = (array.as_primitive::<Decimal128Type>(), *scale as usize);
            let unit = 10u128.pow(digits as u32);
            Box::new(move |row, out| {
                let (sign, size) =
                    (if numbers.value(row) < 0 { "-" } else { "" }, numbers.value(row).unsigned_abs());
                let _ = match digits {
                    0 => write!(out, "{sign}{size}"),
                    _ => write!(out, "{sign}{}.{:0digits$}", size / unit, size % unit),
                };
            })
        }
        DataType::Date32 => each!(array.as_primitive::<Date32Type>(), |days| {
            NaiveDate::from_epoch_days(days).map_or_else(|| days.to_string(), |day| day.to_string())
        }),
        DataType::Timestamp(..) => {
            let times = array.as_primitive::<TimestampMicrosecondType>();
            Box::new(|row, out| {
                out.push(b'"');
                iso::write_instant(times.value(row), out);
                out.push(b'"');
            })
        }
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let write_item = value_writer(lists.values());
            Box::new(move |row, out| {
                let (start, end) = (lists.offsets()[row] as usize, lists.offsets()[row + 1] as usize);
                out.push(b'[');
                for item in start..end {
                    if item > start {
                        out.push(b',');
                    }
                    write_item(item, out);
                }
                out.push(b']');
            })
        }
        DataType::Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            let object = JsonRows(
                columns.map(|(field, column)| (label(field.name()), value_writer(column))).collect(),
            );
            Box::new(move |row, out| object.write(row, out))
        }
        DataType::Null => Box::new(|_, out| out.extend_from_slice(b"null")),
        _ => Box::new(|row, out| plain(arrow::util::display::array_value_to_string(array, row).ok(), out)),
    };
    match array.nulls() {
        None => write,
        Some(nulls) => {
            Box::new(
                move |row, out| {
                    if nulls.is_null(row) { out.extend_from_slice(b"null") } else { write(row, out) }
                },
            )
        }
    }
}
