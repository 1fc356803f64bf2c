//! Records as bytes, and back.

mod avro;
mod cells;
mod column;
mod csv_reader;
mod csv_writer;
mod dates;
mod decode;
mod dialect;
mod encode;
mod first_records;
mod header;
mod inference;
mod iso;
mod json_pattern;
mod json_reader;
mod json_scan;
mod json_writer;
mod layout;
mod notation;
mod numbers;
mod plt;
mod records;
mod scalars;
mod table;
mod text;

use std::borrow::Cow;
use std::fmt::Write;

pub use avro::{AvroWriter, Registry, RegistryAccess, RegistrySetting, frame};
pub use cells::{RowEnd, Splitter, row_end};
pub use column::Column;
pub use dates::timestamp as read_timestamp;
pub use decode::{Decoding, InputFormat};
pub use dialect::Dialect;
pub use encode::{Encoder, OutputFormat, Row};
pub use header::{DELIMITERS, Found, announced_delimiter, essence, find_layout};
pub use inference::{Inferred, infer_from_json, infer_from_table};
pub use json_reader::JsonReader;
pub use json_writer::{JsonWriter, value_writer};
pub use layout::{Layout, Layouts};
pub use notation::{DecimalMark, Notation};
pub use numbers::read as read_number;
pub use scalars::quoted;
pub use table::load_table;
pub use text::TextWriter;

/// The largest record that is decoded.
pub const MAX_RECORD_BYTES: usize = 16 << 20;

/// Bytes as text, with `\xNN` for each byte that is not part of valid UTF-8.
pub fn escape_bytes(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    Cow::Owned(text)
}
