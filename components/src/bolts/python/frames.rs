//! What passes between us and `runner.py`. A frame is a byte for its kind, its length in eight bytes from the
//! lowest, and that many bytes. The runner is part of this binary, so the two always agree.
//!
//! | We send | It answers |
//! | --- | --- |
//! | `B`, an Arrow IPC stream with the declared schema and no batch | `R`, empty, once the function is loaded |
//! | `B`, a stream with one batch | `B`, a stream of results, or `E`, the text of an exception |

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use crate::bolts::program::{Child, Trouble};
use crate::shape::{FIRST_FIELD, Shape, block_of_fields, placeholder};

const HEADER_BYTES: usize = 9;
const MOST_FRAME_BYTES: u64 = 256 << 20;

pub enum Reply {
    Ready,
    Batch(RecordBatch),
    Raised(String),
}

/// A stream's fields as Python sees them.
#[derive(Clone)]
pub struct Exchanged {
    pub shape: Shape,
    schema: SchemaRef,
}

/// Most of pyarrow's functions do not take views, and a timestamp with no zone would pass for local time.
fn in_python(field: &Arc<Field>) -> Field {
    let kind = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit, Some("+00:00".into())),
        DataType::List(item) => DataType::List(Arc::new(in_python(item))),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(in_python).collect()),
        other => other.clone(),
    };
    Field::new(field.name(), kind, true)
}

impl Exchanged {
    pub fn new(shape: Shape) -> Self {
        let fields: Vec<Field> = shape.schema().fields()[FIRST_FIELD..].iter().map(in_python).collect();
        Self { shape, schema: Arc::new(Schema::new(fields)) }
    }

    /// A frame with the fields of `block`, or for `None` with only their names and types.
    pub fn frame(&self, block: Option<&RecordBatch>) -> Result<Vec<u8>, ArrowError> {
        let mut writer = StreamWriter::try_new(vec![b'B'; HEADER_BYTES], &self.schema)?;
        if let Some(block) = block {
            let fields = block.columns()[FIRST_FIELD..].iter().zip(self.schema.fields());
            let columns =
                fields.map(|(column, it)| cast(column, it.data_type())).collect::<Result<_, _>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(block.num_rows()));
            writer.write(&RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)?;
        }
        let mut frame = writer.into_inner()?;
        let length = (frame.len() - HEADER_BYTES) as u64;
        frame[1..HEADER_BYTES].copy_from_slice(&length.to_le_bytes());
        Ok(frame)
    }

    /// A block of results. `wanted` has an entry for each column.
    pub fn block(&self, results: &RecordBatch, wanted: &[bool]) -> Result<RecordBatch, ArrowError> {
        let field = |(column, values): (usize, &ArrayRef)| match wanted[column] {
            true => cast(values, self.shape.data_type(column)),
            false => Ok(placeholder(results.num_rows())),
        };
        let fields = self.shape.columns().zip(results.columns()).map(field).collect::<Result<Vec<_>, _>>()?;
        Ok(block_of_fields(fields, results.num_rows()))
    }

    fn decode(&self, stream: &[u8]) -> Result<RecordBatch, ArrowError> {
        let batches = StreamReader::try_new(stream, None)?.collect::<Result<Vec<_>, _>>()?;
        match batches.iter().all(|batch| batch.num_columns() == self.schema.fields().len()) {
            true => concat_batches(&self.schema, &batches),
            false => Err(ArrowError::SchemaError("its columns are not those declared".to_owned())),
        }
    }
}

/// Sends `frame`, and waits for the answer. Results have the fields of `output`.
pub fn exchange(child: &mut Child, frame: &[u8], output: &Exchanged) -> Result<Reply, Trouble> {
    let deadline = child.deadline();
    child.pipes.outgoing().extend_from_slice(frame);
    let [kind, length @ ..]: [u8; HEADER_BYTES] =
        take(child, HEADER_BYTES, deadline)?.try_into().expect("that many were taken");
    let length = u64::from_le_bytes(length);
    if !b"RBE".contains(&kind) || length > MOST_FRAME_BYTES {
        return Err(Trouble::Rubbish("to its standard output before the function was loaded".to_owned()));
    }
    let payload = take(child, length as usize, deadline)?;
    match kind {
        b'R' => Ok(Reply::Ready),
        b'E' => Ok(Reply::Raised(String::from_utf8_lossy(payload).into_owned())),
        _ => output
            .decode(payload)
            .map(Reply::Batch)
            .map_err(|error| Trouble::Rubbish(format!("a batch that cannot be read: {error}"))),
    }
}

fn take(child: &mut Child, bytes: usize, deadline: Instant) -> Result<&[u8], Trouble> {
    while child.pipes.unread().len() < bytes {
        let is_overdue = Instant::now() >= deadline;
        child.transfer(deadline)?;
        if is_overdue && child.pipes.unread().len() < bytes {
            return Err(Trouble::Late("answered"));
        }
    }
    Ok(child.pipes.take(bytes))
}
