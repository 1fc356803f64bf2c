//! A message in a repartition topic: a version byte, a [`Header`] in postcard's format, and for rows an Arrow IPC
//! stream of one batch.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_array};
use arrow::datatypes::DataType;
use arrow::ipc::MetadataVersion;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use orientstream_runtime::Failure;
use serde::{Deserialize, Serialize};

use crate::shape::block_of;
use crate::stored::put;
use crate::time::wall_clock;

const VERSION: u8 = 1;
const ALIGNMENT: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// When the oldest and the newest record behind it became available, in microseconds since 1970.
    pub available: (i64, i64),
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Rows {
        input: u32,
    },
    /// It comes after all the rows that it speaks for.
    Time {
        shard: u32,
        standing: Standing,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub watermark: i64,
    pub idle: bool,
    /// In microseconds since 1970.
    pub said_at: i64,
}

pub fn to_wall_clock(instant: Instant) -> i64 {
    wall_clock() - instant.elapsed().as_micros() as i64
}

pub fn from_wall_clock(micros: i64) -> Instant {
    let (now, age) = (Instant::now(), wall_clock().saturating_sub(micros).max(0));
    now.checked_sub(Duration::from_micros(age as u64)).unwrap_or(now)
}

pub fn write(header: Header, rows: Option<&RecordBatch>) -> Result<Vec<u8>, Failure> {
    let mut message = vec![VERSION];
    put(&mut message, &header);
    if let Some(rows) = rows {
        let columns = rows.columns().iter().map(compacted).collect::<Result<_, _>>()?;
        let (rows, options) = (
            block_of(columns, rows.num_rows()),
            IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?,
        );
        let mut writer = StreamWriter::try_new_with_options(&mut message, rows.schema_ref(), options)?;
        writer.write(&rows)?;
        writer.finish()?;
    }
    Ok(message)
}

/// Views share the buffers of the block that they were taken from, all of which would be written.
fn compacted(column: &ArrayRef) -> Result<ArrayRef, Failure> {
    Ok(match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        kind if kind.is_nested() => {
            let data = column.to_data();
            let children =
                data.child_data().iter().map(|child| Ok(compacted(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_, Failure>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => column.clone(),
    })
}

pub fn unreadable() -> Failure {
    Failure::lasting(
        "its repartition topic has a message that no worker wrote; nothing else may write to that topic",
    )
}

/// The header, and what [`read_rows`] takes.
pub fn read(message: &[u8]) -> Result<(Header, &[u8]), Failure> {
    match message.split_first() {
        Some((&VERSION, rest)) => postcard::take_from_bytes(rest).map_err(|_| unreadable()),
        Some((version, _)) if (VERSION..b' ').contains(version) => Err(Failure::lasting(format!(
            "its repartition topic has a message of version {version}, and this release reads up to {VERSION}; \
             upgrade OrientStream"
        ))),
        _ => Err(unreadable()),
    }
}

pub fn read_rows(body: &[u8]) -> Result<RecordBatch, Failure> {
    StreamReader::try_new(body, None).ok().and_then(|mut it| it.next()?.ok()).ok_or_else(unreadable)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, ListBuilder, StringViewArray, StringViewBuilder, UInt32Array};
    use arrow::compute::take_record_batch;

    use super::*;
    use crate::shape::placeholder;

    const ROWS: Header = Header { available: (1, 2), content: Content::Rows { input: 1 } };

    fn block(rows: usize) -> RecordBatch {
        let texts = || (0..rows).map(|row| format!("a text too long to lie in its view, number {row}"));
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        texts().for_each(|text| lists.append_value([Some(text), None]));
        let (numbers, texts) =
            (Int64Array::from_iter_values(0..rows as i64), StringViewArray::from_iter_values(texts()));
        block_of(vec![placeholder(rows), Arc::new(numbers), Arc::new(texts), Arc::new(lists.finish())], rows)
    }

    #[test]
    fn rows_cross_without_the_block_that_they_were_taken_from() {
        let taken = take_record_batch(&block(1000), &UInt32Array::from(vec![7, 900])).unwrap();
        let message = write(ROWS, Some(&taken)).unwrap();
        let (header, body) = read(&message).unwrap();
        assert_eq!((header, read_rows(body).unwrap()), (ROWS, taken));
        assert!(message.len() < 2000, "{}", message.len());
    }

    #[test]
    fn version_1_stays_readable_and_nothing_else_is_guessed_at() {
        let standing = Standing { watermark: -1, idle: true, said_at: 3 };
        let time = Header { available: (1, 2), content: Content::Time { shard: 5, standing } };
        assert_eq!(read(&[1, 2, 4, 1, 5, 1, 1, 6]), Ok((time, &[][..])));
        let (header, body) = read(include_bytes!("rows-1.bin")).unwrap();
        assert_eq!((header, read_rows(body).unwrap()), (ROWS, block(2)));
        assert!(read(&[2]).unwrap_err().to_string().contains("version 2"));
        assert_eq!(
            [read(b"{}").err(), read_rows(&body[..99]).err()],
            [Some(unreadable()), Some(unreadable())]
        );
    }
}
