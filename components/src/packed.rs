//! Rows as bytes, for state. A packed row owns its values, so it pins no block, and equal rows pack alike.
//!
//! Each value starts with a variable-length number, which is 0 for null. An integer, date, timestamp,
//! decimal or bool is that number less one, zigzag-coded. A list is that many items, less one, each as
//! bytes. Anything else is that many bytes, less one: a float's are little-endian, and those of a value with
//! fields are a packed row. A row of no bytes is all nulls. Checkpoints hold these bytes, so they never change.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Float64Array, ListArray, PrimitiveArray,
    StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType, UInt64Type,
};
use arrow::error::ArrowError;
use orientstream_runtime::Failure;

#[derive(Default)]
pub struct Packed {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

type Pack<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

impl Packed {
    pub fn of<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>, rows: usize) -> Result<Self, Failure> {
        let packer = |column: &'a ArrayRef| Ok((column.nulls(), packer(column)?));
        let packers: Vec<_> = columns.into_iter().map(packer).collect::<Result<_, Failure>>()?;
        let mut packed =
            Self { bytes: Vec::with_capacity(rows * packers.len() * 4), ends: Vec::with_capacity(rows) };
        for row in 0..rows {
            for (nulls, pack) in &packers {
                match nulls {
                    Some(nulls) if nulls.is_null(row) => packed.bytes.push(0),
                    _ => pack(row, &mut packed.bytes),
                }
            }
            packed.ends.push(packed.bytes.len());
        }
        Ok(packed)
    }

    #[inline]
    pub fn push(&mut self, row: &[u8]) {
        self.bytes.extend_from_slice(row);
        self.ends.push(self.bytes.len());
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.rows()).map(|row| self.get(row))
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn bytes(&self) -> usize {
        self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }
}

/// The columns that `rows` were packed from.
pub fn unpack<'a, 'b>(
    rows: impl Iterator<Item = &'a [u8]>,
    types: impl IntoIterator<Item = &'b DataType>,
) -> Result<Vec<ArrayRef>, Failure> {
    let mut rests: Vec<&[u8]> = rows.collect();
    types.into_iter().map(|kind| unpack_column(&mut rests, kind)).collect()
}

fn packer(array: &ArrayRef) -> Result<Pack<'_>, Failure> {
    fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &ArrayRef) -> Pack<'_> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row, out| put_integer(values[row].into(), out))
    }
    Ok(match array.data_type() {
        DataType::Int32 => integers::<Int32Type>(array),
        DataType::Int64 => integers::<Int64Type>(array),
        DataType::UInt64 => integers::<UInt64Type>(array),
        DataType::Date32 => integers::<Date32Type>(array),
        DataType::Timestamp(..) => integers::<TimestampMicrosecondType>(array),
        DataType::Decimal128(..) => integers::<Decimal128Type>(array),
        DataType::Boolean => Box::new(|row, out| put_integer(array.as_boolean().value(row).into(), out)),
        DataType::Float64 => {
            let values = array.as_primitive::<Float64Type>().values();
            Box::new(move |row, out| put_bytes(&values[row].to_le_bytes(), out))
        }
        DataType::Utf8View => {
            let text = array.as_string_view();
            Box::new(move |row, out| put_bytes(text.value(row).as_bytes(), out))
        }
        DataType::BinaryView => Box::new(|row, out| put_bytes(array.as_binary_view().value(row), out)),
        DataType::Null => Box::new(|_, out| out.push(0)),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let offsets = list.value_offsets();
            let (first, last) = (offsets[0] as usize, offsets[list.len()] as usize);
            let items = Packed::of([&list.values().slice(first, last - first)], last - first)?;
            Box::new(move |row, out| {
                let own = offsets[row] as usize - first..offsets[row + 1] as usize - first;
                put_number(own.len() as u128 + 1, out);
                own.for_each(|item| put_bytes(items.get(item), out));
            })
        }
        DataType::Struct(_) => {
            let fields = Packed::of(array.as_struct().columns(), array.len())?;
            Box::new(move |row, out| put_bytes(fields.get(row), out))
        }
        other => return Err(unpackable(other)),
    })
}

/// Takes one column off the front of each row.
fn unpack_column(rests: &mut [&[u8]], kind: &DataType) -> Result<ArrayRef, Failure> {
    fn integers<T: ArrowPrimitiveType>(
        rests: &mut [&[u8]],
        kind: &DataType,
        narrow: impl Fn(i128) -> T::Native,
    ) -> ArrayRef {
        let values = rests.iter_mut().map(|rest| take_integer(rest).map(&narrow));
        Arc::new(values.collect::<PrimitiveArray<T>>().with_data_type(kind.clone()))
    }
    Ok(match kind {
        DataType::Int32 => integers::<Int32Type>(rests, kind, |it| it as i32),
        DataType::Int64 => integers::<Int64Type>(rests, kind, |it| it as i64),
        DataType::UInt64 => integers::<UInt64Type>(rests, kind, |it| it as u64),
        DataType::Date32 => integers::<Date32Type>(rests, kind, |it| it as i32),
        DataType::Timestamp(..) => integers::<TimestampMicrosecondType>(rests, kind, |it| it as i64),
        DataType::Decimal128(..) => integers::<Decimal128Type>(rests, kind, |it| it),
        DataType::Boolean => {
            Arc::new(BooleanArray::from_iter(rests.iter_mut().map(|it| take_integer(it).map(|it| it != 0))))
        }
        DataType::Float64 => Arc::new(Float64Array::from_iter(
            rests.iter_mut().map(|rest| take_bytes(rest)?.try_into().ok().map(f64::from_le_bytes)),
        )),
        DataType::Utf8View => {
            Arc::new(BinaryViewArray::from_iter(rests.iter_mut().map(take_bytes)).to_string_view()?)
        }
        DataType::BinaryView => Arc::new(BinaryViewArray::from_iter(rests.iter_mut().map(take_bytes))),
        DataType::List(item) => {
            let (mut items, mut lengths) = (Vec::new(), Vec::with_capacity(rests.len()));
            for rest in rests {
                let (count, before) = (take_number(rest), items.len());
                items.extend((0..count.unwrap_or(0)).map_while(|_| take_bytes(rest)));
                lengths.push(count.map(|_| items.len() - before));
            }
            let offsets = OffsetBuffer::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
            let (values, nulls) = (unpack_column(&mut items, item.data_type())?, nulls_among(&lengths));
            Arc::new(ListArray::try_new(item.clone(), offsets, values, nulls)?)
        }
        DataType::Struct(fields) => {
            let rows: Vec<_> = rests.iter_mut().map(take_bytes).collect();
            let mut insides: Vec<&[u8]> = rows.iter().map(|row| row.unwrap_or_default()).collect();
            let columns = fields.iter().map(|field| unpack_column(&mut insides, field.data_type()));
            let columns = columns.collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                columns,
                nulls_among(&rows),
                rows.len(),
            )?)
        }
        other => return Err(unpackable(other)),
    })
}

fn nulls_among<T>(values: &[Option<T>]) -> Option<NullBuffer> {
    Some(values.iter().map(Option::is_some).collect::<NullBuffer>()).filter(|nulls| nulls.null_count() > 0)
}

fn unpackable(kind: &DataType) -> Failure {
    ArrowError::NotYetImplemented(format!("keeping a value of type {kind}")).into()
}

#[inline]
fn put_number(mut number: u128, out: &mut Vec<u8>) {
    // Times and most other numbers fit eight bytes, which are made at once.
    if number < 1 << 56 {
        let length = (number as u64 | 1).ilog2() as usize / 7 + 1;
        let spread = (0..8).fold(0, |all, at| all | (number as u64 >> (7 * at) & 0x7F) << (8 * at));
        let continued = 0x0080_8080_8080_8080 >> (8 * (8 - length));
        out.extend_from_slice(&(spread | continued).to_le_bytes());
        return out.truncate(out.len() - 8 + length);
    }
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// `None` for null.
#[inline]
fn take_number(rest: &mut &[u8]) -> Option<u128> {
    let length = rest.iter().position(|byte| *byte < 0x80)? + 1;
    let bytes = rest.split_off(..length)?;
    bytes.iter().rev().fold(0u128, |number, byte| number << 7 | u128::from(byte & 0x7F)).checked_sub(1)
}

#[inline]
fn put_integer(value: i128, out: &mut Vec<u8>) {
    put_number((((value << 1) ^ (value >> 127)) as u128).saturating_add(1), out);
}

#[inline]
fn take_integer(rest: &mut &[u8]) -> Option<i128> {
    take_number(rest).map(|number| (number >> 1) as i128 ^ -((number & 1) as i128))
}

#[inline]
fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    put_number(bytes.len() as u128 + 1, out);
    out.extend_from_slice(bytes);
}

#[inline]
fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_number(rest)?;
    rest.split_off(..length as usize)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Decimal128Array, Int64Array, StringViewArray};
    use arrow::datatypes::Field;

    use super::*;

    #[test]
    fn extremes_nulls_and_lists_come_back_as_they_were() {
        let largest = 10i128.pow(38) - 1;
        let lists = [Some(vec![Some(1), None]), None, Some(vec![])];
        let columns: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from(vec![Some(i64::MIN), Some(i64::MAX), None])),
            Arc::new(Decimal128Array::from(vec![None, Some(largest), Some(-largest)])),
            Arc::new(StringViewArray::from(vec![Some("é".repeat(100)), None, Some(String::new())])),
            Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists)),
            Arc::new(Float64Array::from(vec![Some(-0.0), None, Some(f64::INFINITY)])),
            Arc::new(BooleanArray::from(vec![Some(true), Some(false), None])),
        ];
        let types = || columns.iter().map(|column| column.data_type());
        assert_eq!(unpack(Packed::of(&columns, 3).unwrap().iter(), types()).unwrap(), columns);
        let padding = unpack([&[][..]].into_iter(), types()).unwrap();
        assert!(padding.iter().all(|column| column.is_null(0)));
    }

    #[test]
    fn a_number_takes_a_byte_for_each_seven_bits() {
        for number in (1..127).flat_map(|bits| [(1u128 << bits) - 1, 1 << bits]) {
            let mut bytes = Vec::new();
            put_number(number, &mut bytes);
            assert_eq!(bytes.len() as u32, number.ilog2() / 7 + 1);
            assert_eq!(take_number(&mut &bytes[..]), Some(number - 1));
        }
    }

    #[test]
    fn the_bytes_of_a_row_never_change() {
        let lists = [Some(vec![Some(9)]), Some(vec![Some(-2), None]), None];
        let list: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists));
        let text: ArrayRef = Arc::new(StringViewArray::from(vec!["", "é", ""]));
        let fields = [&list, &text].map(|it| Field::new("field", it.data_type().clone(), true));
        let nulls = Some(NullBuffer::from(vec![true, true, false]));
        let columns: [ArrayRef; 3] = [
            Arc::new(Int64Array::from(vec![0, 64, 0])),
            Arc::new(Float64Array::from(vec![0.0, 1.0, 0.0])),
            Arc::new(StructArray::new(fields.to_vec().into(), vec![list, text], nulls)),
        ];
        let columns = columns.map(|column| column.slice(1, 2));
        let packed = Packed::of(&columns, 2).unwrap();
        assert_eq!(packed.get(0), b"\x81\x01\x09\0\0\0\0\0\0\xF0\x3F\x09\x03\x02\x04\x02\0\x03\xC3\xA9");
        assert_eq!(unpack(packed.iter(), columns.iter().map(|it| it.data_type())).unwrap(), columns);
    }
}
