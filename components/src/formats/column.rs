//! A column that is being decoded. Values can be taken back, so a record that fails halfway leaves
//! nothing behind.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int32Array,
    Int64Array, ListArray, NullBufferBuilder, StringViewArray, StructArray, TimestampMicrosecondArray,
    make_view,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::DataType;

use super::json_reader::push_json;
use super::notation::{DecimalMark, Notation};
use super::{dates, iso, numbers, scalars};

/// The longest value that a view holds in itself.
const INLINE_BYTES: usize = 12;

pub struct Column {
    pub kind: DataType,
    pub valid: NullBufferBuilder,
    pub values: Values,
}

pub enum Values {
    Text {
        views: Vec<u128>,
        bytes: Vec<u8>,
    },
    Bool(Vec<bool>),
    /// Also dates.
    Int32(Vec<i32>),
    /// Also timestamps.
    Int64(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    List {
        ends: Vec<i32>,
        items: Box<Column>,
    },
    Struct(Vec<Column>),
}

impl Column {
    pub fn new(kind: &DataType, rows: usize) -> Self {
        let values = match kind {
            DataType::Boolean => Values::Bool(Vec::with_capacity(rows)),
            DataType::Int32 | DataType::Date32 => Values::Int32(Vec::with_capacity(rows)),
            DataType::Int64 | DataType::Timestamp(..) => Values::Int64(Vec::with_capacity(rows)),
            DataType::Float64 => Values::Float(Vec::with_capacity(rows)),
            DataType::Decimal128(..) => Values::Decimal(Vec::with_capacity(rows)),
            DataType::List(item) => {
                Values::List { ends: Vec::new(), items: Box::new(Self::new(item.data_type(), 0)) }
            }
            DataType::Struct(fields) => {
                Values::Struct(fields.iter().map(|it| Self::new(it.data_type(), rows)).collect())
            }
            _ => Values::Text { views: Vec::with_capacity(rows), bytes: Vec::new() },
        };
        Self { kind: kind.clone(), valid: NullBufferBuilder::new(rows), values }
    }

    pub fn len(&self) -> usize {
        self.valid.len()
    }

    pub fn push_null(&mut self) {
        self.valid.append_null();
        match &mut self.values {
            Values::Text { views, .. } => views.push(0),
            Values::Bool(values) => values.push(false),
            Values::Int32(values) => values.push(0),
            Values::Int64(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Decimal(values) => values.push(0),
            Values::List { ends, items } => ends.push(items.len() as i32),
            Values::Struct(fields) => fields.iter_mut().for_each(Column::push_null),
        }
    }

    /// Adds the value that `text` spells. For any type but text, blank text is null.
    #[inline]
    pub fn push_text(&mut self, text: &str, notation: &Notation) -> Result<(), String> {
        self.push_marked(text, notation.decimal_mark, notation)
    }

    /// Like `push_text`, and a list or an object is read from JSON. A failure may leave part of one.
    #[inline]
    pub fn push_any(&mut self, text: &str, notation: &Notation) -> Result<(), String> {
        match self.values {
            Values::List { .. } | Values::Struct(_) if !text.trim().is_empty() => {
                push_json(self, text, notation)
            }
            _ => self.push_text(text, notation),
        }
    }

    /// Like `push_text`, for text whose decimal mark is known whatever `notation` says.
    #[inline]
    pub fn push_marked(&mut self, text: &str, mark: DecimalMark, notation: &Notation) -> Result<(), String> {
        if self.push_view(text.as_bytes()) { Ok(()) } else { self.push_parsed(text, mark, notation) }
    }

    /// Only a column of bytes takes what is not UTF-8.
    pub fn push_bytes(&mut self, bytes: &[u8], notation: &Notation) -> Result<(), String> {
        if self.kind == DataType::BinaryView && self.push_view(bytes) {
            return Ok(());
        }
        self.push_text(str::from_utf8(bytes).map_err(|_| "it is not UTF-8; declare it as `bytes`")?, notation)
    }

    /// False for a column of neither text nor bytes.
    #[inline]
    fn push_view(&mut self, value: &[u8]) -> bool {
        let Values::Text { views, bytes } = &mut self.values else { return false };
        views.push(make_view(value, 0, bytes.len() as u32));
        if value.len() > INLINE_BYTES {
            bytes.extend_from_slice(value);
        }
        self.valid.append_non_null();
        true
    }

    fn push_parsed(&mut self, text: &str, mark: DecimalMark, notation: &Notation) -> Result<(), String> {
        let is_iso = notation.time_formats.is_empty();
        match (&mut self.values, &self.kind) {
            (Values::Int64(values), DataType::Timestamp(..))
                if is_iso && let Some(it) = iso::read_instant(text) =>
            {
                values.push(it)
            }
            (Values::Int32(values), DataType::Date32) if is_iso && let Some(it) = iso::read_days(text) => {
                values.push(it)
            }
            _ if text.trim().is_empty() => {
                self.push_null();
                return Ok(());
            }
            (Values::Bool(values), _) => values.push(scalars::boolean(text)?),
            (Values::Int32(values), DataType::Date32) => values.push(dates::date(text, notation)?),
            (Values::Int32(values), _) => {
                let value = i32::try_from(numbers::read_amount(
                    text,
                    mark,
                    notation.currency.as_deref(),
                    scalars::integer,
                )?);
                values.push(value.map_err(|_| format!("{} is too large for int32", scalars::quoted(text)))?);
            }
            (Values::Int64(values), DataType::Int64) => {
                values.push(numbers::read_amount(text, mark, notation.currency.as_deref(), scalars::integer)?)
            }
            (Values::Int64(values), _) => values.push(dates::timestamp(text, notation)?),
            (Values::Float(values), _) => {
                values.push(numbers::read_amount(text, mark, notation.currency.as_deref(), scalars::float)?)
            }
            (Values::Decimal(values), DataType::Decimal128(precision, scale)) => {
                values.push(numbers::read_amount(text, mark, notation.currency.as_deref(), |it| {
                    scalars::decimal(it, *precision, *scale)
                })?);
            }
            (Values::List { .. }, _) => return Err(format!("{} is not a list", scalars::quoted(text))),
            _ => return Err(format!("{} is not an object", scalars::quoted(text))),
        }
        self.valid.append_non_null();
        Ok(())
    }

    pub fn truncate(&mut self, rows: usize) {
        self.valid.truncate(rows);
        match &mut self.values {
            Values::Text { views, .. } => views.truncate(rows),
            Values::Bool(values) => values.truncate(rows),
            Values::Int32(values) => values.truncate(rows),
            Values::Int64(values) => values.truncate(rows),
            Values::Float(values) => values.truncate(rows),
            Values::Decimal(values) => values.truncate(rows),
            Values::List { ends, items } => {
                ends.truncate(rows);
                items.truncate(ends.last().map_or(0, |end| *end as usize));
            }
            Values::Struct(fields) => fields.iter_mut().for_each(|field| field.truncate(rows)),
        }
    }

    pub fn finish(mut self) -> ArrayRef {
        let nulls = self.valid.finish();
        match (self.values, self.kind) {
            (Values::Text { views, bytes }, kind) => {
                let buffers = vec![Buffer::from_vec(bytes)];
                // SAFETY: `push_view` alone makes views that are not null, each of bytes that it copied to the
                // offset in the view.
                let bytes = unsafe { BinaryViewArray::new_unchecked(views.into(), buffers.into(), nulls) };
                if kind == DataType::BinaryView {
                    Arc::new(bytes)
                } else {
                    // SAFETY: in any other kind of column, each of them came from a `str`.
                    Arc::<StringViewArray>::new(unsafe { bytes.to_string_view_unchecked() })
                }
            }
            (Values::Bool(values), _) => Arc::new(BooleanArray::new(values.into(), nulls)),
            (Values::Int32(values), DataType::Date32) => Arc::new(Date32Array::new(values.into(), nulls)),
            (Values::Int32(values), _) => Arc::new(Int32Array::new(values.into(), nulls)),
            (Values::Int64(values), DataType::Int64) => Arc::new(Int64Array::new(values.into(), nulls)),
            (Values::Int64(values), _) => Arc::new(TimestampMicrosecondArray::new(values.into(), nulls)),
            (Values::Float(values), _) => Arc::new(Float64Array::new(values.into(), nulls)),
            (Values::Decimal(values), kind) => {
                Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(kind))
            }
            (Values::List { ends, items }, DataType::List(item)) => {
                let offsets = OffsetBuffer::new(std::iter::once(0).chain(ends).collect());
                Arc::new(ListArray::new(item, offsets, items.finish(), nulls))
            }
            (Values::Struct(columns), DataType::Struct(fields)) => {
                Arc::new(StructArray::new(fields, columns.into_iter().map(Column::finish).collect(), nulls))
            }
            _ => unreachable!("`new` pairs each type with its values"),
        }
    }
}
