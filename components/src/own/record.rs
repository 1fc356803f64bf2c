//! Rows as Rust structs.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, ListArray, PrimitiveArray, StringViewArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType};

use crate::types::{TIMESTAMP, list_of};

/// A struct whose fields are those of a stream. [`record!`](crate::record) declares one, and `()` has no fields.
/// Its hidden methods may change, so it is not to be implemented by hand.
pub trait Record: Sized + Send + 'static {
    #[doc(hidden)]
    fn fields() -> Vec<(&'static str, DataType)>;

    /// The error names a field that is null and may not be.
    #[doc(hidden)]
    fn read(columns: &[ArrayRef], row: usize) -> Result<Self, &'static str>;

    #[doc(hidden)]
    fn columns(records: Vec<Self>) -> Vec<ArrayRef>;
}

impl Record for () {
    fn fields() -> Vec<(&'static str, DataType)> {
        Vec::new()
    }

    fn read(_: &[ArrayRef], _: usize) -> Result<Self, &'static str> {
        Ok(())
    }

    fn columns(_: Vec<Self>) -> Vec<ArrayRef> {
        Vec::new()
    }
}

/// Declares a [`Record`]: a struct whose fields are [`Value`]s. It derives `Clone`, `Debug` and `PartialEq`.
#[macro_export]
macro_rules! record {
    ($(
        $(#[$outer:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$inner:meta])* $field_visibility:vis $field:ident : $type:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$outer])*
        #[derive(Clone, Debug, PartialEq)]
        $visibility struct $name {
            $($(#[$inner])* $field_visibility $field: $type),+
        }

        impl $crate::own::Record for $name {
            fn fields() -> Vec<(&'static str, $crate::arrow::datatypes::DataType)> {
                vec![$((stringify!($field).trim_start_matches("r#"), <$type as $crate::own::Value>::data_type())),+]
            }

            fn read(
                columns: &[$crate::arrow::array::ArrayRef],
                row: usize,
            ) -> ::std::result::Result<Self, &'static str> {
                let mut columns = columns.iter();
                Ok(Self {$(
                    $field: columns
                        .next()
                        .and_then(|column| <$type as $crate::own::Value>::read(column, row))
                        .ok_or(stringify!($field).trim_start_matches("r#"))?
                ),+})
            }

            fn columns(records: Vec<Self>) -> Vec<$crate::arrow::array::ArrayRef> {
                $(let mut $field = Vec::with_capacity(records.len());)+
                for record in records {
                    $($field.push(Some(record.$field));)+
                }
                vec![$(<$type as $crate::own::Value>::column($field)),+]
            }
        }
    )+};
}

/// A type that a field of a [`Record`] can have.
///
/// | Rust | Manifest | Also reads |
/// | --- | --- | --- |
/// | `String` | `string` | `date`, `decimal` |
/// | `Vec<u8>` | `bytes` | `string` |
/// | `bool`, `i32` | `bool`, `int32` | |
/// | `i64` | `int64` | `int32` |
/// | `f64` | `float64` | `int32`, `int64`, `decimal` |
/// | `SystemTime` | `timestamp` | `date` |
/// | `Vec<T>` | `[type]` | |
///
/// Only an `Option` takes a null. In any other field, a null makes the record a dead letter. The trait is not to be
/// implemented for other types.
pub trait Value: Sized {
    #[doc(hidden)]
    fn data_type() -> DataType;

    /// `None` for a null.
    #[doc(hidden)]
    fn read(column: &ArrayRef, row: usize) -> Option<Self>;

    #[doc(hidden)]
    fn column(values: Vec<Option<Self>>) -> ArrayRef;
}

macro_rules! value {
    ($type:ty, $kind:expr, |$column:ident, $row:ident| $read:expr, |$values:ident| $write:expr) => {
        impl Value for $type {
            fn data_type() -> DataType {
                $kind
            }

            fn read($column: &ArrayRef, $row: usize) -> Option<Self> {
                $column.is_valid($row).then(|| $read)
            }

            fn column($values: Vec<Option<Self>>) -> ArrayRef {
                Arc::new($write)
            }
        }
    };
    ($type:ty, $kind:expr, $arrow:ty) => {
        value!($type, $kind, |column, row| column.as_primitive::<$arrow>().value(row), |values| {
            PrimitiveArray::<$arrow>::from_iter(values)
        });
    };
}

value!(i32, DataType::Int32, Int32Type);
value!(i64, DataType::Int64, Int64Type);
value!(f64, DataType::Float64, Float64Type);
value!(bool, DataType::Boolean, |column, row| column.as_boolean().value(row), |values| BooleanArray::from(
    values
));
value!(String, DataType::Utf8View, |column, row| column.as_string_view().value(row).to_owned(), |values| {
    StringViewArray::from_iter(values)
});
value!(Vec<u8>, DataType::BinaryView, |column, row| column.as_binary_view().value(row).to_vec(), |values| {
    BinaryViewArray::from_iter(values)
});
value!(
    SystemTime,
    TIMESTAMP,
    |column, row| from_micros(column.as_primitive::<TimestampMicrosecondType>().value(row)),
    |values| {
        PrimitiveArray::<TimestampMicrosecondType>::from_iter(
            values.into_iter().map(|time| time.map(to_micros)),
        )
    }
);

impl<T: Value> Value for Option<T> {
    fn data_type() -> DataType {
        T::data_type()
    }

    fn read(column: &ArrayRef, row: usize) -> Option<Self> {
        if column.is_null(row) { Some(None) } else { T::read(column, row).map(Some) }
    }

    fn column(values: Vec<Option<Self>>) -> ArrayRef {
        T::column(values.into_iter().map(Option::flatten).collect())
    }
}

impl<T: Value> Value for Vec<T> {
    fn data_type() -> DataType {
        list_of(T::data_type())
    }

    fn read(column: &ArrayRef, row: usize) -> Option<Self> {
        let lists = Some(column.as_list::<i32>()).filter(|lists| lists.is_valid(row))?;
        let offsets = lists.value_offsets();
        (offsets[row]..offsets[row + 1]).map(|item| T::read(lists.values(), item as usize)).collect()
    }

    fn column(values: Vec<Option<Self>>) -> ArrayRef {
        let offsets = OffsetBuffer::from_lengths(values.iter().map(|list| list.as_ref().map_or(0, Vec::len)));
        let valid = NullBuffer::from_iter(values.iter().map(Option::is_some));
        let items = T::column(values.into_iter().flatten().flatten().map(Some).collect());
        Arc::new(ListArray::new(
            Arc::new(Field::new_list_field(T::data_type(), true)),
            offsets,
            items,
            Some(valid),
        ))
    }
}

/// The years 0 to 9999, in which all instants lie.
const INSTANTS: (i128, i128) = (-62_167_219_200_000_000, 253_402_300_799_999_999);

pub(super) fn from_micros(micros: i64) -> SystemTime {
    let span = Duration::from_micros(micros.unsigned_abs());
    if micros < 0 { UNIX_EPOCH - span } else { UNIX_EPOCH + span }
}

pub(super) fn to_micros(time: SystemTime) -> i64 {
    let micros = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_micros() as i128,
        Err(before) => -(before.duration().as_micros() as i128),
    };
    micros.clamp(INSTANTS.0, INSTANTS.1) as i64
}
