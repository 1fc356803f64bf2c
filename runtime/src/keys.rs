//! The canonical encoding of keys, and their key groups. Both are part of the stored format, so they
//! depend on neither Arrow's layout nor the platform.
//!
//! A key is its columns in order. Null is the byte `FF`. Text is its UTF-8, followed by `FE` unless it is
//! the last column. Anything else is `01` and then: a bool as one byte; an integer, date or timestamp as
//! eight little-endian bytes; a float as its eight, with one zero and one NaN; a decimal as sixteen; bytes
//! as a four-byte length and themselves.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, NullBufferBuilder, PrimitiveArray, RecordBatch,
    StringViewArray, StringViewBuilder,
};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use xxhash_rust::xxh3::xxh3_64;

const NULL: u8 = 0xFF;
const END_OF_TEXT: u8 = 0xFE;
const PRESENT: u8 = 0x01;
/// What Arrow keeps in a string's view, padded with zeros.
const SHORT_BYTES: usize = 12;

#[inline]
pub fn hash_key(key: &[u8]) -> u64 {
    xxh3_64(key)
}

/// Takes the middle of the hash, since hash tables use both of its ends.
#[inline]
pub fn key_group(hash: u64, groups: usize) -> usize {
    ((((hash >> 32) & 0xFF_FFFF) * groups as u64) >> 24) as usize
}

/// The keys of a block's rows.
pub struct Keys(Encoded);

enum Encoded {
    /// One column of text with no nulls is its own encoding.
    Text(StringViewArray),
    Packed {
        bytes: Vec<u8>,
        bounds: Vec<usize>,
    },
}

/// A block's rows by key group.
pub struct Grouped {
    rows: Vec<u32>,
    hashes: Vec<u64>,
    bounds: Vec<usize>,
}

impl Grouped {
    /// Each group that has rows, with those rows and their keys' hashes.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[u32], &[u64])> {
        let ranges = self
            .bounds
            .windows(2)
            .map(|pair| pair[0]..pair[1])
            .enumerate()
            .filter(|(_, range)| !range.is_empty());
        ranges.map(|(group, range)| (group, &self.rows[range.clone()], &self.hashes[range]))
    }
}

type Encode<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

impl Keys {
    /// No column may be a list or a struct.
    pub fn of(batch: &RecordBatch, columns: &[usize]) -> Self {
        if let [column] = columns
            && let Some(text) =
                batch.column(*column).as_string_view_opt().filter(|text| text.null_count() == 0)
        {
            return Self(Encoded::Text(text.clone()));
        }
        let arrays = columns.iter().map(|column| batch.column(*column));
        if let Some(integers) = arrays.clone().map(wide_integers).collect::<Option<Vec<_>>>() {
            return Self::of_integers(&integers, batch.num_rows());
        }
        let encoders: Vec<_> = arrays
            .enumerate()
            .map(|(at, it)| (it.logical_nulls(), encoder(it, at + 1 == columns.len())))
            .collect();
        let mut bytes = Vec::with_capacity(batch.num_rows() * columns.len() * 9 + size_of::<u128>());
        let mut bounds = Vec::with_capacity(batch.num_rows() + 1);
        bounds.push(0);
        for row in 0..batch.num_rows() {
            for (nulls, encode) in &encoders {
                match nulls {
                    Some(nulls) if nulls.is_null(row) => bytes.push(NULL),
                    _ => encode(row, &mut bytes),
                }
            }
            bounds.push(bytes.len());
        }
        // So that the last key can be loaded whole, too.
        bytes.extend([0; size_of::<u128>()]);
        Self(Encoded::Packed { bytes, bounds })
    }

    /// All keys are as long, so they are written a column at a time.
    fn of_integers(columns: &[&[i64]], rows: usize) -> Self {
        const CELL: usize = 1 + size_of::<i64>();
        let width = CELL * columns.len();
        let mut bytes = vec![PRESENT; rows * width + size_of::<u128>()];
        for (column, values) in columns.iter().enumerate() {
            for (key, value) in bytes.chunks_exact_mut(width).zip(*values) {
                key[CELL * column + 1..][..CELL - 1].copy_from_slice(&value.to_le_bytes());
            }
        }
        Self(Encoded::Packed { bytes, bounds: (0..rows + 1).map(|row| row * width).collect() })
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        match &self.0 {
            Encoded::Text(text) => text.value(row).as_bytes(),
            Encoded::Packed { bytes, bounds } => &bytes[bounds[row]..bounds[row + 1]],
        }
    }

    /// A key of up to twelve bytes as one number: its length in the low 32 bits, and then its bytes.
    #[inline]
    pub fn short(&self, row: usize) -> Option<u128> {
        match &self.0 {
            Encoded::Text(text) => {
                Some(text.views()[row]).filter(|view| *view as u32 as usize <= SHORT_BYTES)
            }
            Encoded::Packed { bytes, bounds } => {
                let length = Some(bounds[row + 1] - bounds[row]).filter(|length| *length <= SHORT_BYTES)?;
                let wide = u128::from_le_bytes(*bytes[bounds[row]..].first_chunk()?);
                Some((wide & ((1 << (8 * length)) - 1)) << 32 | length as u128)
            }
        }
    }

    /// Sorts the rows by key group. Within a group they keep their order.
    pub fn by_group(&self, groups: usize) -> Grouped {
        let rows = match &self.0 {
            Encoded::Text(text) => text.len(),
            Encoded::Packed { bounds, .. } => bounds.len() - 1,
        };
        let hashes: Vec<u64> = (0..rows).map(|row| hash_key(self.get(row))).collect();
        let mut bounds = vec![0; groups + 1];
        hashes.iter().for_each(|hash| bounds[key_group(*hash, groups) + 1] += 1);
        (0..groups).for_each(|group| bounds[group + 1] += bounds[group]);
        let mut next = bounds.clone();
        let mut sorted = Grouped { rows: vec![0; rows], hashes: vec![0; rows], bounds };
        for (row, hash) in hashes.into_iter().enumerate() {
            let at = &mut next[key_group(hash, groups)];
            (sorted.rows[*at], sorted.hashes[*at]) = (row as u32, hash);
            *at += 1;
        }
        sorted
    }

    /// The columns that `keys` were made from.
    pub fn decode<'a>(keys: impl Iterator<Item = &'a [u8]>, types: &[DataType]) -> Vec<ArrayRef> {
        let mut rests: Vec<&[u8]> = keys.collect();
        types.iter().map(|kind| decode_column(&mut rests, kind)).collect()
    }
}

/// The values of a column of 64-bit integers or timestamps that has no nulls.
fn wide_integers(array: &ArrayRef) -> Option<&[i64]> {
    let values = match array.data_type() {
        DataType::Int64 => array.as_primitive::<Int64Type>().values(),
        DataType::Timestamp(..) => array.as_primitive::<TimestampMicrosecondType>().values(),
        _ => return None,
    };
    (array.null_count() == 0).then_some(values)
}

fn encoder(array: &ArrayRef, last: bool) -> Encode<'_> {
    fn fixed<T: ArrowPrimitiveType, const N: usize>(
        array: &ArrayRef,
        bytes: impl Fn(T::Native) -> [u8; N] + 'static,
    ) -> Encode<'_> {
        let values = array.as_primitive::<T>().values();
        Box::new(move |row, out| {
            out.push(PRESENT);
            out.extend_from_slice(&bytes(values[row]));
        })
    }
    match array.data_type() {
        DataType::Utf8View => {
            let text = array.as_string_view();
            Box::new(move |row, out| {
                out.extend_from_slice(text.value(row).as_bytes());
                if !last {
                    out.push(END_OF_TEXT);
                }
            })
        }
        DataType::BinaryView => Box::new(|row, out| {
            let bytes = array.as_binary_view().value(row);
            out.push(PRESENT);
            out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        }),
        DataType::Boolean => {
            Box::new(|row, out| out.extend([PRESENT, u8::from(array.as_boolean().value(row))]))
        }
        DataType::Int32 => fixed::<Int32Type, 8>(array, |value| i64::from(value).to_le_bytes()),
        DataType::Date32 => fixed::<Date32Type, 8>(array, |value| i64::from(value).to_le_bytes()),
        DataType::Int64 => fixed::<Int64Type, 8>(array, i64::to_le_bytes),
        DataType::Timestamp(..) => fixed::<TimestampMicrosecondType, 8>(array, i64::to_le_bytes),
        DataType::Decimal128(..) => fixed::<Decimal128Type, 16>(array, i128::to_le_bytes),
        DataType::Float64 => fixed::<Float64Type, 8>(array, |value| match value.is_nan() {
            true => 0x7FF8_0000_0000_0000u64.to_le_bytes(),
            false => (value + 0.0).to_le_bytes(),
        }),
        other => unreachable!("the planner admits no key of type {other}"),
    }
}

/// Takes one column off the front of each key.
fn decode_column(rests: &mut [&[u8]], kind: &DataType) -> ArrayRef {
    fn next<'a>(rest: &mut &'a [u8], skip: usize, length: impl Fn(&[u8]) -> usize) -> Option<&'a [u8]> {
        if rest.first() == Some(&NULL) {
            *rest = &rest[1..];
            return None;
        }
        let (value, after) = rest[skip..].split_at(length(rest));
        *rest = after;
        Some(value)
    }
    fn fixed<T: ArrowPrimitiveType, const N: usize>(
        rests: &mut [&[u8]],
        value: impl Fn([u8; N]) -> T::Native,
    ) -> PrimitiveArray<T> {
        let mut valid = NullBufferBuilder::new(rests.len());
        let values = Vec::from_iter(rests.iter_mut().map(|rest| {
            let bytes = next(rest, 1, |_| N).and_then(|bytes| bytes.try_into().ok());
            valid.append(bytes.is_some());
            bytes.map(&value).unwrap_or_default()
        }));
        PrimitiveArray::new(values.into(), valid.finish())
    }
    let narrow = |bytes| i64::from_le_bytes(bytes) as i32;
    match kind {
        DataType::Utf8View => {
            let mut texts = StringViewBuilder::with_capacity(rests.len());
            for rest in rests {
                // Most keys are one column of ASCII, which needs neither a search nor a check.
                if rest.is_ascii() {
                    // SAFETY: ASCII is UTF-8.
                    texts.append_value(unsafe { str::from_utf8_unchecked(std::mem::take(rest)) });
                    continue;
                }
                let end = |rest: &[u8]| rest.iter().position(|it| *it == END_OF_TEXT).unwrap_or(rest.len());
                let text = next(rest, 0, end).inspect(|_| *rest = rest.get(1..).unwrap_or_default());
                texts.append_option(text.map(String::from_utf8_lossy));
            }
            Arc::new(texts.finish())
        }
        DataType::BinaryView => Arc::new(BinaryViewArray::from_iter(rests.iter_mut().map(|rest| {
            next(rest, 5, |rest| u32::from_le_bytes([rest[1], rest[2], rest[3], rest[4]]) as usize)
        }))),
        DataType::Boolean => Arc::new(BooleanArray::from_iter(
            rests.iter_mut().map(|it| next(it, 1, |_| 1).map(|b| b[0] == 1)),
        )),
        DataType::Int32 => Arc::new(fixed::<Int32Type, 8>(rests, narrow)),
        DataType::Date32 => Arc::new(fixed::<Date32Type, 8>(rests, narrow)),
        DataType::Int64 => Arc::new(fixed::<Int64Type, 8>(rests, i64::from_le_bytes)),
        DataType::Timestamp(..) => Arc::new(fixed::<TimestampMicrosecondType, 8>(rests, i64::from_le_bytes)),
        DataType::Float64 => Arc::new(fixed::<Float64Type, 8>(rests, f64::from_le_bytes)),
        DataType::Decimal128(..) => {
            Arc::new(fixed::<Decimal128Type, 16>(rests, i128::from_le_bytes).with_data_type(kind.clone()))
        }
        other => unreachable!("the planner admits no key of type {other}"),
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Float64Array, Int32Array, Int64Array};

    use super::*;

    fn batch(columns: Vec<ArrayRef>) -> RecordBatch {
        RecordBatch::try_from_iter(columns.into_iter().map(|column| ("", column))).unwrap()
    }

    #[test]
    fn the_encoding_and_the_groups_never_change() {
        let text = Arc::new(StringViewArray::from(vec![Some("ab"), None, Some("")]));
        let block = batch(vec![text, Arc::new(Int32Array::from(vec![Some(-2), Some(1), None]))]);
        let keys = Keys::of(&block, &[0, 1]);
        assert_eq!(keys.get(0), b"ab\xFE\x01\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF");
        assert_eq!(keys.get(2), b"\xFE\xFF");
        // XXH3's published value for no input.
        assert_eq!(hash_key(Keys::of(&block, &[0]).get(2)), 0x2D06_8005_38D3_94C2);
        assert_eq!(key_group(0x2D06_8005_38D3_94C2, 128), 3);
    }

    #[test]
    fn keys_decode_to_their_columns() {
        let text: ArrayRef = Arc::new(StringViewArray::from(vec![Some("é"), None, Some("")]));
        let bytes = Arc::new(BinaryViewArray::from(vec![Some(&b"\xFF\xFE"[..]), Some(b""), None]));
        let block = batch(vec![
            text.clone(),
            bytes,
            Arc::new(BooleanArray::from(vec![None, Some(true), Some(false)])),
            text,
        ]);
        let keys = Keys::of(&block, &[0, 1, 2, 3]);
        let types: Vec<_> = block.columns().iter().map(|column| column.data_type().clone()).collect();
        assert_eq!(Keys::decode((0..3).map(|row| keys.get(row)), &types), block.columns());
    }

    #[test]
    fn a_short_key_is_the_same_with_and_without_nulls_beside_it() {
        let texts = ["", "a", "a\0", "twelve bytes", "thirteen byte"];
        let shorts = |first: Option<&str>| {
            let column = StringViewArray::from_iter([first].into_iter().chain(texts.map(Some)));
            let keys = Keys::of(&batch(vec![Arc::new(column)]), &[0]);
            Vec::from_iter((1..=texts.len()).map(|row| keys.short(row)))
        };
        assert_eq!(shorts(None), shorts(Some("")));
        assert_eq!(shorts(None)[..3], [Some(0), Some(0x61 << 32 | 1), Some(0x61 << 32 | 2)]);
        assert!(shorts(None)[3].is_some() && shorts(None)[4].is_none());
    }

    #[test]
    fn integer_keys_are_the_same_with_and_without_nulls_beside_them() {
        let keys = |first: Option<i64>| {
            let column =
                |values: [i64; 2]| Int64Array::from_iter([first].into_iter().chain(values.map(Some)));
            let block = batch(vec![Arc::new(column([i64::MIN, 7])), Arc::new(column([-1, 0]))]);
            let [both, one] = [&[0, 1][..], &[1]].map(|columns| Keys::of(&block, columns));
            [1, 2].map(|row| (both.get(row).to_vec(), one.get(row).to_vec(), one.short(row)))
        };
        assert_eq!(keys(None), keys(Some(3)));
    }

    #[test]
    fn equal_floats_are_one_key() {
        let keys =
            Keys::of(&batch(vec![Arc::new(Float64Array::from(vec![0.0, -0.0, f64::NAN, -f64::NAN]))]), &[0]);
        assert_eq!((keys.get(0), keys.get(2)), (keys.get(1), keys.get(3)));
    }
}
