//! Avro as a Confluent-compatible schema registry frames it: a zero, a schema's id in four bytes, and the record.

mod mapping;
mod reader;
mod registry;
mod schema;
mod setting;
mod values;
mod writer;

use apache_avro::Schema;
use apache_avro::schema::NamesRef;

pub use self::reader::{AvroReader, WriterSchemas};
pub use self::registry::Registry;
pub use self::setting::{RegistryAccess, RegistrySetting};
pub use self::writer::AvroWriter;

/// The schema's id and the rest of the record.
pub fn unframe(record: &[u8]) -> Option<(u32, &[u8])> {
    let ([0, id @ ..], rest) = record.split_first_chunk::<5>()? else { return None };
    Some((u32::from_be_bytes(*id), rest))
}

pub fn frame(id: u32, out: &mut Vec<u8>) {
    out.push(0);
    out.extend(id.to_be_bytes());
}

/// The type that `schema` names, if it is only a name.
fn defined<'a>(schema: &'a Schema, names: &NamesRef<'a>) -> &'a Schema {
    match schema {
        Schema::Ref { name } => names.get(name).copied().unwrap_or(schema),
        _ => schema,
    }
}

/// Some of the library's errors spell out whole values and schemas.
fn brief(error: &apache_avro::Error) -> String {
    error.to_string().chars().take(200).collect()
}
