//! One value as plain text, for where it stands alone: in a URL, or as a Kafka key.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;

use super::json_writer::value_writer;

/// Gives a row's value, or `None` for null. Strings and bytes are as they are, and the rest as in JSON
/// without quotes.
pub struct TextWriter<'a> {
    column: &'a ArrayRef,
    json: WriteJson<'a>,
    text: Vec<u8>,
}

type WriteJson<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

impl<'a> TextWriter<'a> {
    pub fn new(column: &'a ArrayRef) -> Self {
        Self { column, json: value_writer(column), text: Vec::new() }
    }

    pub fn get(&mut self, row: usize) -> Option<&[u8]> {
        match self.column.data_type() {
            _ if self.column.is_null(row) => None,
            DataType::Null => None,
            DataType::Utf8View => Some(self.column.as_string_view().value(row).as_bytes()),
            DataType::BinaryView => Some(self.column.as_binary_view().value(row)),
            _ => {
                self.text.clear();
                (self.json)(row, &mut self.text);
                self.text.retain(|byte| *byte != b'"');
                Some(&self.text)
            }
        }
    }
}
