//! How a column becomes values of an Avro type.

use apache_avro::schema::{DecimalSchema, NamesRef, RecordSchema, SchemaKind, UuidSchema};
use apache_avro::types::Value;
use apache_avro::{Decimal, Schema, Uuid};
use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};

use super::{brief, defined};
use crate::shape::find_name;
use crate::types::show_type;

/// Makes the value of a row, or says why it does not fit.
type Convert = Box<dyn Fn(&ArrayRef, usize) -> Result<Value, String> + Send + Sync>;

/// One field of a record's schema.
pub struct Member {
    name: String,
    source: Source,
}

enum Source {
    Column(usize, Convert),
    Default(Value),
}

/// Every one of `fields` must have a place in `schema`, so that none is dropped unseen.
pub fn members(
    schema: &RecordSchema,
    fields: &[(String, DataType)],
    names: &NamesRef,
) -> Result<Vec<Member>, String> {
    let (mut members, mut unused) = (Vec::new(), vec![true; fields.len()]);
    for field in &schema.fields {
        let name = field.name.clone();
        let find = |name: &String| find_name(fields.iter().map(|(name, _)| name.as_str()), name);
        let source = match ([&name].into_iter().chain(&field.aliases).find_map(find), &field.default) {
            (Some(column), _) => {
                unused[column] = false;
                let convert = converter(&fields[column].1, &field.schema, names);
                Source::Column(column, convert.map_err(|why| format!("in field `{name}`, {why}"))?)
            }
            (None, Some(default)) => {
                let default = Value::try_from(default.clone())
                    .and_then(|it| it.resolve_with_names(&field.schema, names));
                Source::Default(
                    default.map_err(|error| format!("the default of `{name}`: {}", brief(&error)))?,
                )
            }
            (None, None) => return Err(format!("its field `{name}` has no default, and the input lacks it")),
        };
        members.push(Member { name, source });
    }
    match unused.iter().position(|unused| *unused) {
        Some(column) => Err(format!("it has no field `{}`", fields[column].0)),
        None => Ok(members),
    }
}

pub fn record(members: &[Member], columns: &[ArrayRef], row: usize) -> Result<Value, String> {
    let pair = |Member { name, source }: &Member| match source {
        Source::Default(value) => Ok((name.clone(), value.clone())),
        Source::Column(column, convert) => match convert(&columns[*column], row) {
            Ok(value) => Ok((name.clone(), value)),
            Err(why) => Err(format!("field `{name}`: {why}")),
        },
    };
    members.iter().map(pair).collect::<Result<_, _>>().map(Value::Record)
}

fn converter(kind: &DataType, schema: &Schema, names: &NamesRef) -> Result<Convert, String> {
    let Schema::Union(union) = schema else {
        let convert = of_present(kind, defined(schema, names), names)?;
        return Ok(Box::new(move |column, row| match column.is_null(row) {
            true => Err("it is null, which the schema does not allow".to_owned()),
            false => convert(column, row),
        }));
    };
    let null = union.variants().iter().position(|it| matches!(it, Schema::Null));
    let (mut branches, mut objection) = (Vec::new(), "the schema allows only null".to_owned());
    for (index, variant) in union.variants().iter().enumerate().filter(|(index, _)| Some(*index) != null) {
        match converter(kind, variant, names) {
            Ok(convert) => branches.push((index, matches!(variant, Schema::Float), convert)),
            Err(why) => objection = why,
        }
    }
    if branches.is_empty() {
        return Err(objection);
    }
    // A float takes any number, and loses digits.
    branches.sort_by_key(|(_, is_float, _)| *is_float);
    Ok(Box::new(move |column, row| {
        if let Some(null) = null.filter(|_| column.is_null(row)) {
            return Ok(Value::Union(null as u32, Box::new(Value::Null)));
        }
        let mut objection = String::new();
        for (index, _, convert) in &branches {
            match convert(column, row) {
                Ok(value) => return Ok(Value::Union(*index as u32, Box::new(value))),
                Err(why) => objection = why,
            }
        }
        Err(objection)
    }))
}

/// For values that are not null.
fn of_present(kind: &DataType, schema: &Schema, names: &NamesRef) -> Result<Convert, String> {
    use DataType::*;
    macro_rules! each {
        ($type:ty, $value:expr) => {
            Box::new(move |column, row| $value(column.as_primitive::<$type>().value(row)))
        };
    }
    Ok(match (kind, schema) {
        (Boolean, Schema::Boolean) => {
            Box::new(|column, row| Ok(Value::Boolean(column.as_boolean().value(row))))
        }
        (Int32, Schema::Int) => each!(Int32Type, |it| Ok(Value::Int(it))),
        (Int32, Schema::Long) => each!(Int32Type, |it| Ok(Value::Long(i64::from(it)))),
        (Int64, Schema::Long) => each!(Int64Type, |it| Ok(Value::Long(it))),
        (Int64, Schema::Int) => each!(Int64Type, |it| {
            i32::try_from(it).map(Value::Int).map_err(|_| format!("{it} is too large for an int"))
        }),
        (Float64, Schema::Double) => each!(Float64Type, |it| Ok(Value::Double(it))),
        (Float64, Schema::Float) => each!(Float64Type, |it: f64| match it as f32 {
            narrow if narrow.is_finite() == it.is_finite() => Ok(Value::Float(narrow)),
            _ => Err(format!("{it:e} is too large for a float")),
        }),
        (Date32, Schema::Date) => each!(Date32Type, |it| Ok(Value::Date(it))),
        (Timestamp(..), Schema::TimestampMicros | Schema::LocalTimestampMicros) => {
            each!(TimestampMicrosecondType, |it| Ok(Value::TimestampMicros(it)))
        }
        (Timestamp(..), Schema::TimestampMillis | Schema::LocalTimestampMillis) => {
            each!(TimestampMicrosecondType, |it: i64| Ok(Value::TimestampMillis(it.div_euclid(1000))))
        }
        (Decimal128(_, own), &Schema::Decimal(DecimalSchema { precision, scale, .. }))
            if (*own as usize..=38).contains(&scale) =>
        {
            let factor = 10i128.pow((scale - *own as usize) as u32);
            each!(Decimal128Type, |it| decimal(it, factor, precision.get()))
        }
        // Readers fail on any other text.
        (Utf8View, Schema::Uuid(UuidSchema::String)) => Box::new(|column, row| {
            let uuid = Uuid::try_parse(column.as_string_view().value(row));
            uuid.map(|it| Value::String(it.to_string())).map_err(|_| "it is no UUID".to_owned())
        }),
        (Utf8View, Schema::String) => {
            Box::new(|column, row| Ok(Value::String(column.as_string_view().value(row).to_owned())))
        }
        (Utf8View, Schema::Enum(known)) => {
            let symbols = known.symbols.clone();
            Box::new(move |column, row| {
                let index = symbols.iter().position(|it| it == column.as_string_view().value(row));
                let index = index.ok_or_else(|| format!("it is none of {}", symbols.join(", ")))?;
                Ok(Value::Enum(index as u32, symbols[index].clone()))
            })
        }
        (BinaryView, Schema::Bytes) => {
            Box::new(|column, row| Ok(Value::Bytes(column.as_binary_view().value(row).to_vec())))
        }
        (BinaryView, Schema::Fixed(fixed)) => {
            let size = fixed.size;
            Box::new(move |column, row| match column.as_binary_view().value(row) {
                bytes if bytes.len() == size => Ok(Value::Fixed(size, bytes.to_vec())),
                bytes => Err(format!("it has {} bytes and not {size}", bytes.len())),
            })
        }
        (List(item), Schema::Array(array)) => {
            let convert = converter(item.data_type(), &array.items, names)?;
            Box::new(move |column, row| {
                let lists = column.as_list::<i32>();
                let items = lists.offsets()[row] as usize..lists.offsets()[row + 1] as usize;
                items.map(|item| convert(lists.values(), item)).collect::<Result<_, _>>().map(Value::Array)
            })
        }
        (Struct(fields), Schema::Record(schema)) => {
            let fields: Vec<_> =
                fields.iter().map(|it| (it.name().clone(), it.data_type().clone())).collect();
            let members = members(schema, &fields, names)?;
            Box::new(move |column, row| record(&members, column.as_struct().columns(), row))
        }
        _ => {
            let theirs = format!("{:?}", SchemaKind::from(schema)).to_lowercase();
            return Err(format!("{} does not fit Avro's {theirs}", show_type(kind)));
        }
    })
}

fn decimal(unscaled: i128, factor: i128, precision: usize) -> Result<Value, String> {
    let fits = |it: &i128| (it.unsigned_abs().checked_ilog10().unwrap_or(0) as usize) < precision;
    let unscaled = unscaled
        .checked_mul(factor)
        .filter(fits)
        .ok_or_else(|| format!("it has more than {precision} digits"))?;
    // Two's complement in as few bytes as keep the sign.
    let spare_bytes = ((unscaled ^ (unscaled >> 127)).leading_zeros() as usize - 1) / 8;
    Decimal::new(&unscaled.to_be_bytes()[spare_bytes..]).map(Value::Decimal).map_err(|error| brief(&error))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Float64Array, StringViewArray};

    use super::*;

    fn fitting(column: ArrayRef, schema: &Schema) -> Vec<bool> {
        let convert = converter(column.data_type(), schema, &NamesRef::default()).unwrap();
        (0..column.len()).map(|row| convert(&column, row).is_ok()).collect()
    }

    #[test]
    fn what_a_reader_would_not_get_back_does_not_fit() {
        let numbers = Float64Array::from(vec![0.1, f64::INFINITY, 1e300]);
        assert_eq!(fitting(Arc::new(numbers), &Schema::Float), [true, true, false]);
        let ids = StringViewArray::from(vec!["550e8400-e29b-41d4-a716-446655440000", "order-7"]);
        assert_eq!(fitting(Arc::new(ids), &Schema::Uuid(UuidSchema::String)), [true, false]);
    }
}
