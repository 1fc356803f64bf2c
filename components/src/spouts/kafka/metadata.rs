//! What a Kafka record has besides its value, as fields.

use std::sync::Arc;

use arrow::array::{
    ArrayBuilder, ArrayRef, BinaryViewBuilder, Int32Builder, Int64Builder, ListArray, StringViewBuilder,
    StructArray, TimestampMicrosecondBuilder,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use orientstream_spec::scalar_setting;

use super::message::Message;
use crate::formats::escape_bytes;
use crate::types::{TIMESTAMP, list_of};

/// A view, or the widest of the numbers with room to spare.
const BYTES_PER_VALUE: usize = 16;

#[derive(Clone, Debug)]
pub enum Part {
    Key,
    KeyBytes,
    Timestamp,
    Topic,
    Partition,
    Offset,
    Headers,
    Header(String),
}

scalar_setting!(
    Part,
    "`key`, `key_bytes`, `timestamp`, `topic`, `partition`, `offset`, `headers` or `header.NAME`",
    |text| match text.trim() {
        "key" => Some(Part::Key),
        "key_bytes" => Some(Part::KeyBytes),
        "timestamp" => Some(Part::Timestamp),
        "topic" => Some(Part::Topic),
        "partition" => Some(Part::Partition),
        "offset" => Some(Part::Offset),
        "headers" => Some(Part::Headers),
        other => other.strip_prefix("header.").map(|name| Part::Header(name.to_owned())),
    }
);

fn header_fields() -> Fields {
    vec![Field::new("key", DataType::Utf8View, true), Field::new("value", DataType::BinaryView, true)].into()
}

impl Part {
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Key | Self::Topic | Self::Header(_) => DataType::Utf8View,
            Self::KeyBytes => DataType::BinaryView,
            Self::Timestamp => TIMESTAMP,
            Self::Partition => DataType::Int32,
            Self::Offset => DataType::Int64,
            Self::Headers => list_of(DataType::Struct(header_fields())),
        }
    }
}

/// One part of each record in a block.
pub enum PartColumn<'a> {
    Key(StringViewBuilder),
    KeyBytes(BinaryViewBuilder),
    Timestamp(TimestampMicrosecondBuilder),
    Topic(StringViewBuilder),
    Partition(Int32Builder),
    Offset(Int64Builder),
    Headers { ends: Vec<i32>, names: StringViewBuilder, values: Box<BinaryViewBuilder> },
    Header(&'a str, StringViewBuilder),
}

impl<'a> PartColumn<'a> {
    pub fn new(part: &'a Part) -> Self {
        match part {
            Part::Key => Self::Key(Default::default()),
            Part::KeyBytes => Self::KeyBytes(Default::default()),
            Part::Timestamp => Self::Timestamp(Default::default()),
            Part::Topic => Self::Topic(Default::default()),
            Part::Partition => Self::Partition(Default::default()),
            Part::Offset => Self::Offset(Default::default()),
            Part::Headers => {
                Self::Headers { ends: vec![0], names: Default::default(), values: Default::default() }
            }
            Part::Header(name) => Self::Header(name, Default::default()),
        }
    }

    /// Returns about how many bytes it added.
    pub fn push(&mut self, message: &Message) -> usize {
        let size = |bytes: Option<&[u8]>| BYTES_PER_VALUE + bytes.map_or(0, <[u8]>::len);
        let push_text = |column: &mut StringViewBuilder, bytes: Option<&[u8]>| {
            column.append_option(bytes.map(escape_bytes));
            size(bytes)
        };
        match self {
            Self::Key(column) => return push_text(column, message.key()),
            Self::Topic(column) => return push_text(column, Some(message.topic())),
            Self::Header(name, column) => {
                let last = message.headers().filter(|(key, _)| *key == name.as_bytes()).last();
                return push_text(column, last.and_then(|(_, value)| value));
            }
            Self::KeyBytes(column) => {
                column.append_option(message.key());
                return size(message.key());
            }
            Self::Headers { ends, names, values } => {
                let push = |(name, value)| {
                    values.append_option(value);
                    push_text(names, Some(name)) + size(value)
                };
                let bytes = message.headers().map(push).sum();
                ends.push(names.len() as i32);
                return bytes;
            }
            Self::Timestamp(column) => {
                column.append_option(message.millis().and_then(|it| it.checked_mul(1000)))
            }
            Self::Partition(column) => column.append_value(message.partition()),
            Self::Offset(column) => column.append_value(message.offset() as i64),
        }
        BYTES_PER_VALUE
    }

    pub fn finish(self) -> ArrayRef {
        match self {
            Self::Key(mut column) | Self::Topic(mut column) | Self::Header(_, mut column) => {
                Arc::new(column.finish())
            }
            Self::KeyBytes(mut column) => Arc::new(column.finish()),
            Self::Timestamp(mut column) => Arc::new(column.finish()),
            Self::Partition(mut column) => Arc::new(column.finish()),
            Self::Offset(mut column) => Arc::new(column.finish()),
            Self::Headers { ends, mut names, mut values } => {
                let columns: Vec<ArrayRef> = vec![Arc::new(names.finish()), Arc::new(values.finish())];
                let items = Arc::new(StructArray::new(header_fields(), columns, None));
                let item = Arc::new(Field::new_list_field(DataType::Struct(header_fields()), true));
                Arc::new(ListArray::new(item, OffsetBuffer::new(ends.into()), items, None))
            }
        }
    }
}
