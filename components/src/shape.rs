//! The columns of a stream.
//!
//! Every block starts with four columns of our own, and the user's fields follow. A column that nothing
//! downstream reads may be a placeholder of Arrow's null type, which costs nothing to carry. So a column
//! keeps its index from planning to running, and only the columns that a stage declares may be read.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, NullArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};

/// Where the record came from: a `UInt64` made by [`Places`](crate::places::Places).
pub const PLACE: usize = 0;
/// The record as it was read: a `BinaryView`.
pub const RAW: usize = 1;
/// In an updating stream, true on a row that takes back an earlier one.
pub const RETRACT: usize = 2;
/// The watermark of the record's source just before it, as an `Int64`. Judging lateness by this makes
/// results independent of where blocks were cut.
pub const WATERMARK: usize = 3;
pub const FIRST_FIELD: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    schema: SchemaRef,
    /// The key columns of an updating stream, in which a key's row replaces the one before.
    pub key: Option<Vec<usize>>,
    /// The timestamp columns that watermarks speak for.
    pub times: Vec<usize>,
    /// The start and end of each row's window, where all of a window's rows come before the watermark
    /// reaches its end.
    pub window: Option<[usize; 2]>,
}

impl Shape {
    /// An append-only stream of `fields`.
    pub fn new(fields: impl IntoIterator<Item = (String, DataType)>) -> Self {
        let own = [
            ("\0place", DataType::UInt64),
            ("\0raw", DataType::BinaryView),
            ("\0retract", DataType::Boolean),
            ("\0watermark", DataType::Int64),
        ];
        let all = own.map(|(name, kind)| (name.to_owned(), kind)).into_iter().chain(fields);
        let fields: Vec<Field> = all.map(|(name, kind)| Field::new(name, kind, true)).collect();
        Self { schema: Arc::new(Schema::new(fields)), key: None, times: Vec::new(), window: None }
    }

    /// Takes over what `input` knows of time. `moved` says where each of its columns now stands.
    pub fn with_times_of(mut self, input: &Shape, moved: impl Fn(usize) -> Option<usize>) -> Self {
        self.times = input.times.iter().filter_map(|column| moved(*column)).collect();
        self.window = input.window.and_then(|[start, end]| Some([moved(start)?, moved(end)?]));
        self
    }

    /// Whether the watermark says when no row with an earlier value in `column` can come.
    pub fn follows_watermark(&self, column: usize) -> bool {
        self.times.contains(&column) || self.window.is_some_and(|[_, end]| end == column)
    }

    /// Takes over the windows of `input`, for a stream that holds its rows until their windows close. Of
    /// its times, only the windows' own is then still ahead of the watermark.
    pub fn with_windows_of(mut self, input: &Shape) -> Self {
        self.times = input.times.iter().copied().filter(|it| input.name(*it) == "window_time").collect();
        self.window = input.window;
        self
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn width(&self) -> usize {
        self.schema.fields().len()
    }

    /// The indexes of the user's fields.
    pub fn columns(&self) -> Range<usize> {
        FIRST_FIELD..self.width()
    }

    pub fn name(&self, column: usize) -> &str {
        self.schema.field(column).name()
    }

    pub fn data_type(&self, column: usize) -> &DataType {
        self.schema.field(column).data_type()
    }

    pub fn field(&self, column: usize) -> (String, DataType) {
        (self.name(column).to_owned(), self.data_type(column).clone())
    }

    pub fn fields(&self) -> impl Iterator<Item = (String, DataType)> {
        self.columns().map(|column| self.field(column))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns().map(|column| self.name(column))
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        find_name(self.names(), name).map(|field| field + FIRST_FIELD)
    }
}

/// The position of `name`, ignoring letter case where that is unambiguous.
pub fn find_name<'a>(names: impl Iterator<Item = &'a str>, name: &str) -> Option<usize> {
    let names: Vec<&str> = names.collect();
    names.iter().position(|known| *known == name).or_else(|| {
        let lower = name.to_lowercase();
        let mut alike = (0..names.len()).filter(|&index| names[index].to_lowercase() == lower);
        alike.next().filter(|_| alike.next().is_none())
    })
}

pub fn placeholder(rows: usize) -> ArrayRef {
    Arc::new(NullArray::new(rows))
}

/// A block of `columns`, all `rows` long. Names live in the [`Shape`], so the block has none.
pub fn block_of(columns: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    let fields: Vec<Field> =
        columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)
        .expect("the columns have the same length")
}

/// A block of new records, which come from no one place.
pub fn block_of_fields(fields: impl IntoIterator<Item = ArrayRef>, rows: usize) -> RecordBatch {
    block_of(std::iter::repeat_n(placeholder(rows), FIRST_FIELD).chain(fields).collect(), rows)
}

/// Which rows are retractions, if any can be.
pub fn retractions(batch: &RecordBatch) -> Option<&BooleanArray> {
    batch.column(RETRACT).as_boolean_opt()
}
