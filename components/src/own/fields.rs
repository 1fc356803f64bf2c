//! Between a stream's blocks and a user's records.

use std::marker::PhantomData;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use orientstream_runtime::Failure;
use orientstream_spec::manifest::Placed;

use super::{Error, Record, Result};
use crate::plan::Site;
use crate::shape::{FIRST_FIELD, Shape, block_of_fields};
use crate::types::show_type;

pub fn shape_of<R: Record>() -> Shape {
    Shape::new(R::fields().into_iter().map(|(name, kind)| (name.to_owned(), kind)))
}

/// As a manifest's `fields` spells them.
pub fn fields_of<R: Record>() -> serde_json::Value {
    fn spell(kind: &DataType) -> serde_json::Value {
        match kind {
            DataType::List(item) => vec![spell(item.data_type())].into(),
            _ => show_type(kind).into(),
        }
    }
    R::fields().iter().map(|(name, kind)| (*name, spell(kind))).collect()
}

pub fn block_of_records<R: Record>(records: Vec<R>) -> RecordBatch {
    let rows = records.len();
    block_of_fields(R::columns(records), rows)
}

/// Where the fields of `R` stand in a stream.
pub struct Reading<R> {
    pub columns: Vec<usize>,
    record: PhantomData<fn() -> R>,
}

/// A block's columns, in the order and the types of `R`.
pub struct Rows<R>(Vec<ArrayRef>, PhantomData<fn() -> R>);

impl<R: Record> Reading<R> {
    pub fn plan(site: &mut Site, shape: &Shape) -> Option<Self> {
        let place = site.component.id.place;
        let find = |(name, wanted): (&str, DataType)| {
            let column = site.column(shape, &Placed { value: name.to_owned(), place }, "reads")?;
            if widens(shape.data_type(column), &wanted) {
                return Some(column);
            }
            let [found, wanted] = [shape.data_type(column), &wanted].map(show_type);
            let message = format!("reads `{name}` as {wanted}, but it is {found}");
            site.refuse(
                place,
                &message,
                "cast it with a `select` bolt, or change the type in the component's code",
            )
        };
        let columns = Vec::from_iter(R::fields().into_iter().map(find));
        Some(Self { columns: columns.into_iter().collect::<Option<_>>()?, record: PhantomData })
    }

    /// For a stream that has the fields of `R` and no others.
    pub fn whole() -> Self {
        Self { columns: (FIRST_FIELD..).take(R::fields().len()).collect(), record: PhantomData }
    }

    pub fn rows(&self, block: &RecordBatch) -> std::result::Result<Rows<R>, Failure> {
        Rows::of(self.columns.iter().map(|column| block.column(*column)))
    }
}

impl<R: Record> Rows<R> {
    pub fn of<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>) -> std::result::Result<Self, Failure> {
        let cast = columns.into_iter().zip(R::fields()).map(|(column, (_, kind))| cast(column, &kind));
        Ok(Self(cast.collect::<std::result::Result<_, _>>()?, PhantomData))
    }

    pub fn get(&self, row: usize) -> Result<R> {
        R::read(&self.0, row)
            .map_err(|field| Error::bad_record(format!("`{field}` is null, or has a null in it")))
    }
}

/// Whether every value of one type can be read as the other.
fn widens(found: &DataType, wanted: &DataType) -> bool {
    use DataType::*;
    match (found, wanted) {
        (List(found), List(wanted)) => widens(found.data_type(), wanted.data_type()),
        (Int32, Int64) | (Int32 | Int64 | Decimal128(..), Float64) => true,
        (Date32 | Decimal128(..), Utf8View) | (Utf8View, BinaryView) | (Date32, Timestamp(..)) => true,
        _ => found == wanted,
    }
}
