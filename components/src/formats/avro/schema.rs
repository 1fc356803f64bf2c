//! The schema of a sink that is given none. Every field may be null and has that as its default, so a field can be
//! added or removed under any of a registry's compatibility rules.

use arrow::datatypes::DataType;
use serde_json::{Value, json};

/// Fails with the name of a field that Avro does not allow.
pub fn derive(fields: impl Iterator<Item = (String, DataType)>) -> Result<Value, String> {
    record("orientstream.Record", fields)
}

/// A nested record is named by its path, which is unique and does not change with the other fields.
fn record(path: &str, fields: impl Iterator<Item = (String, DataType)>) -> Result<Value, String> {
    let field = |(name, kind): (String, DataType)| {
        let is_legal = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
            && name.starts_with(|it: char| !it.is_ascii_digit());
        if !is_legal {
            return Err(name);
        }
        Ok(json!({"name": name, "type": nullable(&format!("{path}.{name}"), &kind)?, "default": null}))
    };
    let (namespace, name) = path.rsplit_once('.').unwrap_or_default();
    // A field may be called `int`, which no record may.
    let name = if path.matches('.').count() > 1 { format!("{name}_record") } else { name.to_owned() };
    Ok(
        json!({"type": "record", "name": name, "namespace": namespace, "fields": fields.map(field).collect::<Result<Value, _>>()?}),
    )
}

fn nullable(path: &str, kind: &DataType) -> Result<Value, String> {
    let schema = match kind {
        DataType::Boolean => json!("boolean"),
        DataType::Int32 => json!("int"),
        DataType::Int64 => json!("long"),
        DataType::Float64 => json!("double"),
        DataType::BinaryView => json!("bytes"),
        DataType::Date32 => json!({"type": "int", "logicalType": "date"}),
        DataType::Timestamp(..) => json!({"type": "long", "logicalType": "timestamp-micros"}),
        DataType::Decimal128(precision, scale) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        DataType::List(item) => json!({"type": "array", "items": nullable(path, item.data_type())?}),
        DataType::Struct(fields) => {
            record(path, fields.iter().map(|it| (it.name().clone(), it.data_type().clone())))?
        }
        _ => json!("string"),
    };
    Ok(json!(["null", schema]))
}
