//! A block's rows as the tuples that a child reads.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, UInt64Type};
use serde_json::Value;

use crate::bolts::multilang::{Lineage, Source};
use crate::formats::value_writer;
use crate::shape::{PLACE, Shape, WATERMARK};

/// One of a bolt's inputs.
#[derive(Clone)]
pub struct Input {
    shape: Shape,
    /// What every tuple's JSON has between its id and its values.
    heading: String,
}

/// A row that may have to be sent again, or be reported.
#[derive(Clone)]
pub struct Record {
    /// Counts an executor's records in the order in which they came.
    pub number: u64,
    pub row: usize,
    pub block: Arc<Block>,
}

pub struct Block {
    pub shape: Shape,
    pub batch: RecordBatch,
    /// Each row's JSON from after the id, and where it ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Input {
    pub fn new(source: &Source, task: usize, shape: Shape) -> Self {
        let [component, stream] = [&source.component, &source.stream].map(|name| Value::from(name.as_str()));
        Self { shape, heading: format!(r#","comp":{component},"stream":{stream},"task":{task},"tuple":["#) }
    }

    /// The rows of `batch`, numbered from `first`.
    pub fn records(&self, batch: &RecordBatch, first: u64) -> Vec<Record> {
        let writers: Vec<_> = self.shape.columns().map(|column| value_writer(batch.column(column))).collect();
        let (mut text, mut ends) = (Vec::new(), Vec::new());
        for row in 0..batch.num_rows() {
            text.extend_from_slice(self.heading.as_bytes());
            for (index, write) in writers.iter().enumerate() {
                text.extend((index > 0).then_some(b','));
                write(row, &mut text);
            }
            text.extend_from_slice(b"]}");
            ends.push(text.len());
        }
        let block = Arc::new(Block { shape: self.shape.clone(), batch: batch.clone(), text, ends });
        (0..batch.num_rows())
            .map(|row| Record { number: first + row as u64, row, block: block.clone() })
            .collect()
    }
}

impl Record {
    pub fn json(&self, id: u64) -> Vec<u8> {
        let Block { text, ends, .. } = &*self.block;
        let start = self.row.checked_sub(1).map_or(0, |before| ends[before]);
        [format!(r#"{{"id":"{id}""#).as_bytes(), &text[start..ends[self.row]]].concat()
    }

    pub fn lineage(&self) -> Lineage {
        let places = self.block.batch.column(PLACE).as_primitive_opt::<UInt64Type>();
        let watermarks = self.block.batch.column(WATERMARK).as_primitive_opt::<Int64Type>();
        Lineage {
            place: places.map_or(0, |places| places.value(self.row)),
            has_place: places.is_some_and(|places| places.is_valid(self.row)),
            watermark: watermarks.map_or(i64::MIN, |watermarks| watermarks.value(self.row)),
        }
    }
}
