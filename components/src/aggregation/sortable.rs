//! Values as bytes that sort as the values do. Checkpoints hold them, so Arrow's row format will not do.
//!
//! Text and bytes are themselves. Anything else is a big-endian integer with its sign bit flipped, of
//! sixteen bytes for a decimal, 32 for an exact sum, and otherwise eight. A float's integer is its place in
//! IEEE's total order.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, PrimitiveArray, StringViewArray,
};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int32Type,
    Int64Type, TimestampMicrosecondType, i256,
};

/// Gives a row's bytes, for which it may use the buffer.
pub type Encoder<'a> = Box<dyn for<'b> Fn(usize, &'b mut Vec<u8>) -> &'b [u8] + 'a>;

/// It is its own inverse.
fn total_order(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

fn encoder_of<'a, B: AsRef<[u8]>>(bytes: impl Fn(usize) -> B + 'a) -> Encoder<'a> {
    Box::new(move |row, buffer| {
        buffer.clear();
        buffer.extend_from_slice(bytes(row).as_ref());
        buffer
    })
}

pub fn encoder(array: &ArrayRef) -> Encoder<'_> {
    fn numbers<T: ArrowPrimitiveType>(array: &ArrayRef, widen: fn(T::Native) -> i64) -> Encoder<'_> {
        let values = array.as_primitive::<T>().values();
        encoder_of(move |row| (widen(values[row]) ^ i64::MIN).to_be_bytes())
    }
    match array.data_type() {
        DataType::Utf8View => {
            let values = array.as_string_view();
            encoder_of(|row| values.value(row))
        }
        DataType::BinaryView => {
            let values = array.as_binary_view();
            encoder_of(|row| values.value(row))
        }
        DataType::Boolean => {
            let values = array.as_boolean();
            encoder_of(|row| (i64::from(values.value(row)) ^ i64::MIN).to_be_bytes())
        }
        DataType::Decimal128(..) => {
            let values = array.as_primitive::<Decimal128Type>();
            encoder_of(|row| (values.value(row) ^ i128::MIN).to_be_bytes())
        }
        DataType::Decimal256(..) => {
            let values = array.as_primitive::<Decimal256Type>();
            encoder_of(|row| (values.value(row) ^ i256::MIN).to_be_bytes())
        }
        DataType::Int32 => numbers::<Int32Type>(array, i64::from),
        DataType::Date32 => numbers::<Date32Type>(array, i64::from),
        DataType::Int64 => numbers::<Int64Type>(array, |value| value),
        DataType::Timestamp(..) => numbers::<TimestampMicrosecondType>(array, |value| value),
        DataType::Float64 => numbers::<Float64Type>(array, |value| total_order(value.to_bits() as i64)),
        other => unreachable!("the planner admits no aggregate of type {other}"),
    }
}

/// Bytes that are no value of the type give a null.
pub fn decode<'a>(values: impl Iterator<Item = Option<&'a [u8]>>, kind: &DataType) -> ArrayRef {
    fn number(bytes: Option<&[u8]>) -> Option<i64> {
        Some(i64::from_be_bytes(bytes?.try_into().ok()?) ^ i64::MIN)
    }
    fn numbers<'a, T: ArrowPrimitiveType>(
        values: impl Iterator<Item = Option<&'a [u8]>>,
        narrow: fn(i64) -> T::Native,
    ) -> ArrayRef {
        Arc::new(values.map(|bytes| number(bytes).map(narrow)).collect::<PrimitiveArray<T>>())
    }
    match kind {
        DataType::Utf8View => Arc::new(StringViewArray::from_iter(values.map(|it| str::from_utf8(it?).ok()))),
        DataType::BinaryView => Arc::new(BinaryViewArray::from_iter(values)),
        DataType::Boolean => Arc::new(BooleanArray::from_iter(values.map(|it| Some(number(it)? == 1)))),
        DataType::Decimal128(..) => {
            let values = values.map(|it| Some(i128::from_be_bytes(it?.try_into().ok()?) ^ i128::MIN));
            Arc::new(values.collect::<PrimitiveArray<Decimal128Type>>().with_data_type(kind.clone()))
        }
        DataType::Decimal256(..) => {
            let values = values.map(|it| Some(i256::from_be_bytes(it?.try_into().ok()?) ^ i256::MIN));
            Arc::new(values.collect::<PrimitiveArray<Decimal256Type>>().with_data_type(kind.clone()))
        }
        DataType::Int32 => numbers::<Int32Type>(values, |value| value as i32),
        DataType::Date32 => numbers::<Date32Type>(values, |value| value as i32),
        DataType::Int64 => numbers::<Int64Type>(values, |value| value),
        DataType::Timestamp(..) => numbers::<TimestampMicrosecondType>(values, |value| value),
        DataType::Float64 => {
            numbers::<Float64Type>(values, |value| f64::from_bits(total_order(value) as u64))
        }
        other => unreachable!("the planner admits no aggregate of type {other}"),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Float64Array, Int32Array, Int64Array};

    use super::*;

    #[test]
    fn values_come_back_and_keep_their_order() {
        let floats = vec![f64::NEG_INFINITY, -2.5, -0.0, 0.0, 1e-300, 3.0, f64::INFINITY, f64::NAN];
        let ascending: [ArrayRef; 7] = [
            Arc::new(StringViewArray::from(vec!["", "a", "ab", "b", "é"])),
            Arc::new(BinaryViewArray::from_iter_values([&[][..], &[0], &[0, 0], &[255]])),
            Arc::new(BooleanArray::from(vec![false, true])),
            Arc::new(Int32Array::from(vec![i32::MIN, -1, 0, 256, i32::MAX])),
            Arc::new(Int64Array::from(vec![i64::MIN, -256, 0, 1, i64::MAX])),
            Arc::new(Decimal128Array::from(vec![-(1 << 100), -1, 0, 1 << 70])),
            Arc::new(Float64Array::from(floats)),
        ];
        for values in ascending {
            let encode = encoder(&values);
            let all: Vec<_> = (0..values.len()).map(|row| encode(row, &mut Vec::new()).to_vec()).collect();
            assert!(all.is_sorted_by(|one, next| one < next), "{values:?}");
            assert_eq!(&decode(all.iter().map(|bytes| Some(&bytes[..])), values.data_type()), &values);
        }
    }
}
