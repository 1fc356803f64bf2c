//! Rows as Avro records of one schema. How each field is written is settled when the sink is planned.

use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::schema::ResolvedSchema;
use apache_avro::writer::datum::GenericDatumWriter;
use arrow::array::{ArrayRef, RecordBatch};
use orientstream_runtime::Failure;
use orientstream_spec::manifest::{PathSetting, Place};

use super::mapping::{Member, members, record};
use super::{brief, schema};
use crate::input_file::input_file;
use crate::plan::Site;
use crate::shape::Shape;

const MOST_SCHEMA_BYTES: u64 = 1 << 20;

#[derive(Clone)]
pub struct AvroWriter {
    /// As it is registered.
    pub text: Arc<str>,
    schema: Arc<Schema>,
    members: Arc<[Member]>,
    columns: Vec<usize>,
}

/// A writer bound to one block.
pub struct AvroRows<'a> {
    datum: GenericDatumWriter<'a>,
    members: &'a [Member],
    columns: Vec<ArrayRef>,
}

impl AvroWriter {
    /// Writes `columns` by the schema in `file`, or else by one made from their types.
    pub fn plan(
        site: &mut Site,
        format_place: Place,
        file: Option<&PathSetting>,
        shape: &Shape,
        columns: Vec<usize>,
    ) -> Option<Self> {
        let fields: Vec<_> = columns.iter().map(|column| shape.field(*column)).collect();
        let place = file.map_or(format_place, |file| file.place);
        let text = match file {
            Some(file) => read_schema(file, site)?,
            None => match schema::derive(fields.iter().cloned()) {
                Ok(schema) => schema.to_string(),
                Err(name) => {
                    let fix = "rename it to letters, digits and `_` with a `select` bolt";
                    return site.refuse(place, &format!("cannot write the field `{name}` as Avro"), fix);
                }
            },
        };
        let planned = Schema::parse_str(&text).map_err(|error| brief(&error)).and_then(|schema| {
            let resolved = ResolvedSchema::new(&schema).map_err(|error| brief(&error))?;
            let Schema::Record(record) = &schema else { return Err("it is no record".to_owned()) };
            let members = members(record, &fields, resolved.get_names())?;
            Ok((schema, members))
        });
        match planned {
            Ok((schema, members)) => {
                Some(Self { text: text.into(), schema: Arc::new(schema), members: members.into(), columns })
            }
            Err(why) => {
                let fix = "correct the schema, or choose, rename and cast the fields with a `select` bolt";
                site.refuse(place, &format!("cannot write its schema: {why}"), fix)
            }
        }
    }

    pub fn rows(&self, batch: &RecordBatch) -> Result<AvroRows<'_>, Failure> {
        // Each value is made to fit, and checked, as it is built.
        let datum = GenericDatumWriter::builder(&self.schema).validate(false).build();
        Ok(AvroRows {
            datum: datum.map_err(|error| Failure::lasting(brief(&error)))?,
            members: &self.members,
            columns: self.columns.iter().map(|column| batch.column(*column).clone()).collect(),
        })
    }
}

impl AvroRows<'_> {
    /// Fails with the reason why the row does not fit the schema.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Result<(), String> {
        let value = record(self.members, &self.columns, row)?;
        self.datum.write_value_ref(out, &value).map(drop).map_err(|error| brief(&error))
    }
}

fn read_schema(file: &PathSetting, site: &mut Site) -> Option<String> {
    let path = input_file(file, site)?;
    let why = match path.metadata() {
        Ok(found) if !found.is_file() => "it is no file".to_owned(),
        Ok(found) if found.len() > MOST_SCHEMA_BYTES => "it is larger than 1MiB".to_owned(),
        _ => match std::fs::read_to_string(&path) {
            Ok(text) => return Some(text.trim_start_matches('\u{feff}').to_owned()),
            Err(error) => error.to_string(),
        },
    };
    site.refuse(file.place, &format!("cannot read {}: {why}", path.display()), "name an `.avsc` file")
}
