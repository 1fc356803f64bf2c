//! Avro records into columns. Each is decoded by the schema that it was written with, and its fields are then
//! matched by name, so that a topic may hold any mix of versions.

use std::collections::HashMap;
use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{NamesRef, ResolvedSchema};
use apache_avro::types::Value;
use arrow::array::{ArrayRef, BinaryViewArray};
use arrow::datatypes::Fields;
use orientstream_runtime::Failure;
use parking_lot::Mutex;

use super::values::{Walk, member};
use super::{Registry, brief, unframe};
use crate::formats::{Column, MAX_RECORD_BYTES, Notation};
use crate::shape::placeholder;

/// A schema, and those that it refers to.
type Parsed = Arc<(Schema, Vec<Schema>)>;

/// The schemas of one block, or why there is none.
pub struct BlockSchemas(HashMap<u32, Result<Parsed, String>>);

/// What a spout's executors have fetched. An id never changes its schema.
pub struct WriterSchemas {
    registry: Registry,
    known: Mutex<HashMap<u32, Parsed>>,
}

impl WriterSchemas {
    pub fn new(registry: Registry) -> Self {
        // A few bytes can claim a list of any length.
        apache_avro::util::max_allocation_bytes(4 * MAX_RECORD_BYTES);
        Self { registry, known: Mutex::default() }
    }

    pub fn of(&self, records: &BinaryViewArray) -> Result<BlockSchemas, Failure> {
        let (mut schemas, mut last) = (HashMap::new(), None);
        for (id, _) in records.iter().flatten().filter_map(unframe) {
            if last.replace(id) != Some(id) && !schemas.contains_key(&id) {
                schemas.insert(id, self.get(id)?);
            }
        }
        Ok(BlockSchemas(schemas))
    }

    fn get(&self, id: u32) -> Result<Result<Parsed, String>, Failure> {
        if let Some(known) = self.known.lock().get(&id) {
            return Ok(Ok(known.clone()));
        }
        let parsed = self.registry.schema(id)?.and_then(|(schema, others)| {
            Schema::parse_str_with_list(&schema, &others).map_err(|error| invalid(id, &error))
        });
        Ok(parsed.map(Arc::new).inspect(|parsed| _ = self.known.lock().insert(id, parsed.clone())))
    }
}

fn invalid(id: u32, error: &apache_avro::Error) -> String {
    format!("schema {id} is not valid Avro: {}", brief(error))
}

struct Version<'a> {
    schema: &'a Schema,
    names: NamesRef<'a>,
    datum: GenericDatumReader<'a>,
}

impl<'a> Version<'a> {
    fn new((schema, others): &'a (Schema, Vec<Schema>)) -> apache_avro::AvroResult<Self> {
        let resolved = ResolvedSchema::new_with_schemata(others.iter().chain([schema]).collect())?;
        let names = resolved.get_names().clone();
        let datum = GenericDatumReader::builder(schema).resolved_writer_schemata(resolved).build()?;
        Ok(Self { schema, names, datum })
    }
}

/// Gathers one block's rows.
pub struct AvroReader<'a> {
    versions: HashMap<u32, Result<Version<'a>, String>>,
    fields: &'a Fields,
    /// `None` for a field that nothing reads.
    columns: Vec<Option<Column>>,
    /// Whether any record's schema has had each field.
    pub seen: Vec<bool>,
    notation: &'a Notation,
    rows: usize,
}

impl<'a> AvroReader<'a> {
    pub fn new(
        schemas: &'a BlockSchemas,
        fields: &'a Fields,
        wanted: &[bool],
        notation: &'a Notation,
    ) -> Self {
        let version = |(id, parsed): (&u32, &'a Result<Parsed, String>)| {
            let parsed = parsed.as_ref().map_err(String::clone);
            (*id, parsed.and_then(|parsed| Version::new(parsed).map_err(|error| invalid(*id, &error))))
        };
        let columns =
            fields.iter().zip(wanted).map(|(it, wanted)| wanted.then(|| Column::new(it.data_type(), 0)));
        let (versions, seen) = (schemas.0.iter().map(version).collect(), vec![false; fields.len()]);
        Self { versions, fields, columns: columns.collect(), seen, notation, rows: 0 }
    }

    /// Adds a row, or says why `record` is bad and adds nothing.
    pub fn push(&mut self, record: &[u8]) -> Result<(), String> {
        let pushed = self.push_fields(record);
        self.rows += usize::from(pushed.is_ok());
        if pushed.is_err() {
            self.columns.iter_mut().flatten().for_each(|column| column.truncate(self.rows));
        }
        pushed
    }

    fn push_fields(&mut self, record: &[u8]) -> Result<(), String> {
        let (id, mut rest) =
            unframe(record).ok_or("not Avro: it lacks a schema registry's five-byte frame")?;
        let Version { schema, names, datum } = self.versions[&id].as_ref().map_err(String::clone)?;
        let value = datum.read_value(&mut rest);
        let value = value.map_err(|error| format!("not Avro of schema {id}: {}", brief(&error)))?;
        if !rest.is_empty() {
            return Err(format!("not Avro of schema {id}: {} bytes are left over", rest.len()));
        }
        let walk = Walk { names, notation: self.notation };
        let (Value::Record(values), Schema::Record(schema)) = walk.branch(&value, schema) else {
            return Err(format!("schema {id} gives no record with fields"));
        };
        for ((field, column), seen) in self.fields.iter().zip(&mut self.columns).zip(&mut self.seen) {
            let found = member(schema, values, field.name());
            *seen |= found.is_some();
            column.as_mut().map_or(Ok(()), |column| walk.push_member(field.name(), found, column))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Vec<ArrayRef> {
        self.columns.into_iter().map(|it| it.map_or_else(|| placeholder(self.rows), Column::finish)).collect()
    }
}
