//! One Avro value into a column. Where their types differ it goes through its text, as a value of JSON would.

use apache_avro::schema::{NamesRef, RecordSchema};
use apache_avro::types::Value;
use apache_avro::{BigDecimal, Schema};
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate, SecondsFormat};

use super::{brief, defined};
use crate::formats::column::{Column, Values};
use crate::formats::{DecimalMark, Notation};
use crate::types::show_type;

/// Writing a number out takes time that grows with the square of its length.
const MOST_DECIMAL_BITS: u64 = 512;
const MOST_DECIMAL_SCALE: u64 = 150;

/// By its name, by an alias, or by its name in another letter case where that is unambiguous.
pub fn member<'a>(
    schema: &'a RecordSchema,
    values: &'a [(String, Value)],
    name: &str,
) -> Option<(&'a Value, &'a Schema)> {
    let positions = || 0..schema.fields.len();
    let named = positions().find(|it| schema.fields[*it].name == name).or(schema.lookup.get(name).copied());
    let position = named.or_else(|| {
        let mut alike = positions().filter(|it| schema.fields[*it].name.eq_ignore_ascii_case(name));
        alike.next().filter(|_| alike.next().is_none())
    })?;
    Some((&values[position].1, &schema.fields[position].schema))
}

pub struct Walk<'a> {
    pub names: &'a NamesRef<'a>,
    pub notation: &'a Notation,
}

impl<'a> Walk<'a> {
    /// What a union holds. Anything else is itself.
    pub fn branch(&self, value: &'a Value, schema: &'a Schema) -> (&'a Value, &'a Schema) {
        match (value, defined(schema, self.names)) {
            (Value::Union(index, value), Schema::Union(union)) => {
                self.branch(value, &union.variants()[*index as usize])
            }
            other => other,
        }
    }

    /// A failure may leave part of a value.
    pub fn push_member(
        &self,
        name: &str,
        found: Option<(&'a Value, &'a Schema)>,
        column: &mut Column,
    ) -> Result<(), String> {
        let (value, schema) = found.unwrap_or((&Value::Null, &Schema::Null));
        self.push(value, schema, column).map_err(|reason| match reason.strip_prefix("field `") {
            Some(rest) => format!("field `{name}.{rest}"),
            None => format!("field `{name}`: {reason}"),
        })
    }

    fn push(&self, value: &'a Value, schema: &'a Schema, column: &mut Column) -> Result<(), String> {
        let (value, schema) = self.branch(value, schema);
        match (value, schema, &mut column.values, &column.kind) {
            (Value::Null, ..) => {
                column.push_null();
                return Ok(());
            }
            (Value::String(text) | Value::Enum(_, text), ..) => return column.push_text(text, self.notation),
            (Value::Bytes(bytes) | Value::Fixed(_, bytes), ..) => {
                return column.push_bytes(bytes, self.notation);
            }
            (Value::Boolean(it), _, Values::Bool(values), _) => values.push(*it),
            (Value::Int(it), _, Values::Int32(values), DataType::Int32)
            | (Value::Date(it), _, Values::Int32(values), _) => values.push(*it),
            (Value::Long(it), _, Values::Int64(values), DataType::Int64) => values.push(*it),
            (Value::Int(it), _, Values::Int64(values), DataType::Int64) => values.push((*it).into()),
            (Value::Double(it), _, Values::Float(values), _) => values.push(*it),
            (Value::Float(it), _, Values::Float(values), _) => values.push((*it).into()),
            (_, _, Values::Int64(values), kind) if let Some((count, micros)) = instant(value) => {
                values.push(if *kind == DataType::Int64 { count } else { micros.ok_or(FAR_OFF)? })
            }
            (Value::Array(all), Schema::Array(array), Values::List { ends, items }, _) => {
                all.iter().try_for_each(|item| self.push(item, &array.items, items))?;
                ends.push(items.len() as i32);
            }
            (
                Value::Record(values),
                Schema::Record(record),
                Values::Struct(columns),
                DataType::Struct(fields),
            ) => {
                for (field, column) in fields.iter().zip(columns) {
                    self.push_member(field.name(), member(record, values, field.name()), column)?;
                }
            }
            (Value::Map(values), Schema::Map(map), Values::Struct(columns), DataType::Struct(fields)) => {
                for (field, column) in fields.iter().zip(columns) {
                    self.push_member(
                        field.name(),
                        values.get(field.name()).map(|it| (it, &*map.types)),
                        column,
                    )?;
                }
            }
            (Value::Array(_) | Value::Record(_) | Value::Map(_), _, values, kind)
                if !matches!(values, Values::Text { .. }) =>
            {
                let found = if matches!(value, Value::Array(_)) { "a list" } else { "an object" };
                return Err(format!("expected {} and found {found}", show_type(kind)));
            }
            _ => {
                return match self.json(value, schema)? {
                    serde_json::Value::String(text) => {
                        column.push_marked(&text, DecimalMark::Point, self.notation)
                    }
                    other => column.push_marked(&other.to_string(), DecimalMark::Point, self.notation),
                };
            }
        }
        column.valid.append_non_null();
        Ok(())
    }

    fn json(&self, value: &'a Value, schema: &'a Schema) -> Result<serde_json::Value, String> {
        Ok(match self.branch(value, schema) {
            (Value::Array(all), Schema::Array(array)) => {
                all.iter().map(|item| self.json(item, &array.items)).collect::<Result<_, _>>()?
            }
            (Value::Record(values), Schema::Record(record)) => {
                let pairs = values.iter().zip(&record.fields);
                let pairs = pairs.map(|((name, value), field)| Ok((name, self.json(value, &field.schema)?)));
                pairs.collect::<Result<_, String>>()?
            }
            (Value::Map(values), Schema::Map(map)) => {
                let mut pairs = Vec::from_iter(values);
                pairs.sort_unstable_by_key(|(key, _)| *key);
                let pairs = pairs.into_iter().map(|(key, value)| Ok((key, self.json(value, &map.types)?)));
                pairs.collect::<Result<_, String>>()?
            }
            (Value::Decimal(unscaled), Schema::Decimal(decimal)) => {
                plain(&BigDecimal::new(unscaled.clone().into(), decimal.scale as i64))?.into()
            }
            (Value::BigDecimal(number), _) => plain(number)?.into(),
            (Value::Double(number), _) if !number.is_finite() => number.to_string().into(),
            (Value::Float(number), _) if !number.is_finite() => number.to_string().into(),
            (Value::Date(days), _) => NaiveDate::from_epoch_days(*days).ok_or(FAR_OFF)?.to_string().into(),
            (value, _) => match instant(value) {
                Some((_, micros)) => {
                    let instant = micros.and_then(DateTime::from_timestamp_micros).ok_or(FAR_OFF)?;
                    instant.to_rfc3339_opts(SecondsFormat::AutoSi, true).into()
                }
                None => value.clone().try_into().map_err(|error| brief(&error))?,
            },
        })
    }
}

const FAR_OFF: &str = "it is too far from 1970";

/// A timestamp's own count, and its microseconds if they fit.
fn instant(value: &Value) -> Option<(i64, Option<i64>)> {
    Some(match *value {
        Value::TimestampMillis(it) | Value::LocalTimestampMillis(it) => (it, it.checked_mul(1000)),
        Value::TimestampMicros(it) | Value::LocalTimestampMicros(it) => (it, Some(it)),
        Value::TimestampNanos(it) | Value::LocalTimestampNanos(it) => (it, Some(it.div_euclid(1000))),
        _ => return None,
    })
}

fn plain(number: &BigDecimal) -> Result<String, String> {
    let (digits, scale) = number.as_bigint_and_scale();
    if digits.bits() > MOST_DECIMAL_BITS || scale.unsigned_abs() > MOST_DECIMAL_SCALE {
        return Err("the decimal has too many digits".to_owned());
    }
    Ok(number.to_plain_string())
}
