//! The types that a manifest can name, and the Arrow types that carry them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use orientstream_spec::manifest::{Named, Node, Placed, Problems, Setting, Value, mismatch, suggest};

/// Instants are microseconds since 1970 in UTC.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

const SIMPLE: [(&str, DataType); 8] = [
    ("string", DataType::Utf8View),
    ("bytes", DataType::BinaryView),
    ("bool", DataType::Boolean),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("float64", DataType::Float64),
    ("date", DataType::Date32),
    ("timestamp", TIMESTAMP),
];

#[derive(Clone, Debug)]
pub struct FieldType(pub DataType);

/// The value of a `fields` key.
pub type Fields = Named<FieldType>;

pub fn declared(fields: &Fields) -> Vec<(String, DataType)> {
    fields.0.iter().map(|(name, kind)| (name.value.clone(), kind.0.clone())).collect()
}

pub fn parse_type(text: &str) -> Option<DataType> {
    let text = text.trim().to_lowercase();
    if let Some(digits) = text.strip_prefix("decimal") {
        let (precision, scale) = digits.trim().strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
        let (precision, scale): (u8, u8) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
        return ((1..=38).contains(&precision) && scale <= precision)
            .then_some(DataType::Decimal128(precision, scale as i8));
    }
    SIMPLE.into_iter().find(|(name, _)| *name == text).map(|(_, kind)| kind)
}

pub fn list_of(item: DataType) -> DataType {
    DataType::List(Arc::new(Field::new_list_field(item, true)))
}

/// A type as a manifest spells it.
pub fn show_type(kind: &DataType) -> String {
    match kind {
        DataType::Decimal128(precision, scale) => format!("decimal({precision}, {scale})"),
        DataType::List(item) => format!("[{}]", show_type(item.data_type())),
        DataType::Struct(fields) => {
            let fields =
                fields.iter().map(|field| format!("{}: {}", field.name(), show_type(field.data_type())));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        _ => match SIMPLE.iter().find(|(_, simple)| Some(simple) == carried_as(kind).as_ref()) {
            Some((name, _)) => (*name).to_owned(),
            None => kind.to_string().to_lowercase(),
        },
    }
}

/// The type that carries a SQL result of type `kind`, if a stream can hold it.
pub fn carried_as(kind: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match kind {
        Null | Utf8 | LargeUtf8 | Utf8View => Utf8View,
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => BinaryView,
        Boolean => Boolean,
        Int8 | Int16 | Int32 | UInt8 | UInt16 => Int32,
        Int64 | UInt32 | UInt64 => Int64,
        Float16 | Float32 | Float64 => Float64,
        Decimal32(precision, scale) | Decimal64(precision, scale) | Decimal128(precision, scale) => {
            Decimal128(*precision, (*scale).max(0))
        }
        Date32 | Date64 => Date32,
        Timestamp(..) => TIMESTAMP,
        Dictionary(_, values) => carried_as(values)?,
        List(item) | LargeList(item) => list_of(carried_as(item.data_type())?),
        Struct(fields) => {
            let field =
                |field: &Arc<Field>| Some(Field::new(field.name(), carried_as(field.data_type())?, true));
            Struct(fields.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

impl Setting for FieldType {
    fn expects() -> String {
        "a type such as `string`, `int64`, `decimal(12, 2)`, `[type]` or a map of fields".to_owned()
    }

    fn read(node: &Node, key: &str, problems: &mut Problems) -> Option<Self> {
        Some(Self(match &node.value {
            Value::List(items) if items.len() == 1 => list_of(Self::read(&items[0], key, problems)?.0),
            Value::Map(entries) if !entries.is_empty() => {
                let fields = declared(&Named::read(node, key, problems)?);
                DataType::Struct(
                    fields.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect(),
                )
            }
            Value::Text(text) => parse_type(&text.text).or_else(|| {
                let fix = match text.text.to_lowercase().starts_with("decimal") {
                    true => "write `decimal(p, s)` with s ≤ p ≤ 38, in quotes when inside `{…}` or `[…]`"
                        .to_owned(),
                    false => suggest(
                        "the types are",
                        &text.text,
                        SIMPLE.iter().map(|it| it.0).chain(["decimal(p, s)"]),
                    ),
                };
                problems.add(node.place, format!("field `{key}` has the unknown type {}", node.shown()), fix);
                None
            })?,
            _ => return mismatch(node, key, problems),
        }))
    }
}

/// Reports names that a stream would have twice.
pub fn check_distinct<'a>(
    names: impl IntoIterator<Item = &'a Placed<String>>,
    problems: &mut Problems,
) -> bool {
    let mut seen = std::collections::HashSet::new();
    let repeated: Vec<_> = names.into_iter().filter(|name| !seen.insert(&name.value)).collect();
    for name in &repeated {
        problems.add(
            name.place,
            format!("there would be two fields named `{}`", name.value),
            "rename one of them",
        );
    }
    repeated.is_empty()
}
