//! A spout's second stage, which turns raw records into fields on as many executors as it needs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Ending, Failure, Output, Route};
use orientstream_spec::choice_setting;
use orientstream_spec::manifest::{Placed, suggest};

use super::avro::WriterSchemas;
use super::first_records::FirstRecords;
use super::records::{Decoded, Decoder};
use super::{Dialect, Layouts, Registry, RegistryAccess, plt};
use crate::dead_letters::{DeadLetters, Fault};
use crate::plan::{Site, Stage, Stream};
use crate::shape::{FIRST_FIELD, RAW, Shape, block_of, find_name, placeholder};
use crate::types;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    Lines,
    Json,
    Csv,
    Tsv,
    Plt,
    /// Only in a topic.
    Avro,
}

choice_setting!(InputFormat {
    "lines" => InputFormat::Lines,
    "json" => InputFormat::Json,
    "csv" => InputFormat::Csv,
    "tsv" => InputFormat::Tsv,
    "plt" => InputFormat::Plt,
});

/// How a spout's records are decoded.
#[derive(Clone)]
pub struct Decoding {
    pub format: InputFormat,
    pub fields: Vec<(String, DataType)>,
    pub dialect: Dialect,
    /// Shared among its copies.
    pub layouts: Layouts,
    /// Whether to stop when nearly all of the first records fail.
    pub check_format: bool,
    /// Whether an earlier run has read the first records. Shared among its copies.
    resumed: Arc<AtomicBool>,
    raw: Option<String>,
    /// Fields that the reader makes itself. Its blocks have them after the columns of our own.
    beside: Vec<(String, DataType)>,
    /// For Avro.
    pub registry: Option<RegistryAccess>,
}

impl Decoding {
    /// From a component's `format`, `fields` and `raw`, and the keys of its [`Dialect`].
    pub fn read(
        site: &mut Site,
        format: &Placed<InputFormat>,
        fields: Option<&Placed<types::Fields>>,
        raw: Option<&Placed<String>>,
    ) -> Option<Self> {
        Self::read_beside(site, format, fields, raw, Vec::new())
    }

    /// Like [`Decoding::read`], for a reader that makes the fields in `beside` itself.
    pub fn read_beside(
        site: &mut Site,
        format: &Placed<InputFormat>,
        fields: Option<&Placed<types::Fields>>,
        raw: Option<&Placed<String>>,
        beside: Vec<(Placed<String>, DataType)>,
    ) -> Option<Self> {
        let dialect = Dialect::read(site)?;
        let mut decoding = match (format.value, fields) {
            (InputFormat::Lines, None) => Self::lines(),
            (InputFormat::Lines, Some(fields)) => {
                return site.refuse(
                    fields.place,
                    "reads lines, which have the one field `line`",
                    "remove `fields`, or write `format: json`",
                );
            }
            (InputFormat::Plt, Some(fields)) => {
                let known = plt::FIELDS.map(|(name, _)| name);
                let mut names = fields.value.0.iter().map(|(name, _)| name);
                if let Some(name) = names.find(|it| find_name(known.into_iter(), &it.value).is_none()) {
                    let message = format!("reads tracks, which have no field `{}`", name.value);
                    return site.refuse(name.place, &message, &suggest("they have", &name.value, known));
                }
                Self::new(InputFormat::Plt, types::declared(&fields.value))
            }
            (InputFormat::Plt, None) => {
                Self::new(InputFormat::Plt, plt::FIELDS.map(|(name, kind)| (name.to_owned(), kind)).into())
            }
            (format, Some(fields)) => Self::new(format, types::declared(&fields.value)),
            (InputFormat::Json, None) if raw.is_some() => Self::json(Vec::new()),
            // Fields that are written but wrong have been reported already.
            (_, None) if site.component.node.get("fields").is_some() => return None,
            (written, None) => {
                let what = match written {
                    InputFormat::Json => "JSON",
                    InputFormat::Avro => "Avro",
                    _ => "a table",
                };
                return site.refuse(
                    format.place,
                    &format!("reads {what} but names no `fields`"),
                    "add `fields:` with a `name: type` for each",
                );
            }
        };
        if let Some(raw) = raw.filter(|raw| decoding.fields.iter().any(|(name, _)| *name == raw.value)) {
            return site.refuse(
                raw.place,
                &format!("already has a field `{}`", raw.value),
                "give `raw` another name",
            );
        }
        decoding.raw = raw.map(|raw| raw.value.clone());
        for (name, kind) in beside {
            if decoding.fields.iter().map(|(name, _)| name).chain(&decoding.raw).any(|it| *it == name.value) {
                let message = format!("already has a field `{}`", name.value);
                return site.refuse(name.place, &message, "give this one another name");
            }
            decoding.beside.push((name.value, kind));
        }
        Some(Self { dialect, ..decoding })
    }

    pub fn new(format: InputFormat, fields: Vec<(String, DataType)>) -> Self {
        let (dialect, layouts, resumed, beside) = Default::default();
        Self {
            format,
            fields,
            dialect,
            layouts,
            check_format: true,
            resumed,
            raw: None,
            beside,
            registry: None,
        }
    }

    pub fn lines() -> Self {
        Self::new(InputFormat::Lines, vec![("line".to_owned(), DataType::Utf8View)])
    }

    pub fn json(fields: Vec<(String, DataType)>) -> Self {
        Self::new(InputFormat::Json, fields)
    }

    /// For a reader, as it opens: the records that it will give are not the spout's first.
    pub fn note_resumed(&self) {
        self.resumed.store(true, Relaxed);
    }

    /// Adds a spout's reader and the stage that decodes its blocks.
    pub fn add(mut self, site: &mut Site, mut reader: Stage) -> Stream {
        (reader, self.layouts) = site.linked(reader, self.layouts);
        let records = site.add(reader);
        let raw = self.raw.clone().map(|name| (name, DataType::BinaryView));
        let shape = Shape::new(self.fields.iter().chain(&self.beside).cloned().chain(raw));
        let width = shape.width();
        let stage = Stage::cloning("decode", move |opening| {
            let registry = self.registry.as_ref().map(|access| Registry::open(access, opening.context));
            let schemas = registry.transpose()?.map(|registry| Arc::new(WriterSchemas::new(registry)));
            let decoder_of = |wanted: &Vec<bool>| {
                let mut decoder = Decoder::new(&self, |it| wanted.get(FIRST_FIELD + it) == Some(&true));
                decoder.schemas = schemas.clone();
                decoder
            };
            let decoder = decoder_of(&opening.wanted[0]);
            let (context, places) = (opening.context.clone(), opening.places.clone());
            let first_records = FirstRecords::new(decoder.fields.clone(), self.check_format, context, places);
            if self.resumed.load(Relaxed) || opening.dead_letters.is_echo {
                first_records.acquit();
            }
            Ok(Decode {
                first_records,
                decoder,
                elsewhere: opening.elsewhere.iter().map(decoder_of).collect(),
                wanted: (0..width).map(|column| opening.wants(0, column)).collect(),
                dead_letters: opening.dead_letters.clone(),
            })
        });
        site.add(stage.fed(&[records], Route::Shuffle, []).can_fail(true).emits(shape, []))
    }
}

#[derive(Clone)]
struct Decode {
    decoder: Decoder,
    /// As the regions that also read these records decode them.
    elsewhere: Vec<Decoder>,
    wanted: Vec<bool>,
    first_records: FirstRecords,
    dead_letters: DeadLetters,
}

impl Decode {
    /// A record that is bad only in a field that no other region decodes is this one's to count.
    fn report(&self, batch: &RecordBatch, faults: Vec<Fault>, out: &mut Output) -> Result<(), Failure> {
        let shape = Shape::new([]);
        if faults.is_empty() || self.elsewhere.is_empty() || self.dead_letters.is_echo {
            return self.dead_letters.report(&shape, batch, &faults, out);
        }
        let mut known = BTreeSet::new();
        for decoder in &self.elsewhere {
            known.extend(decoder.decode(batch)?.faults.into_iter().map(|(row, _)| row));
        }
        let (echoed, own): (Vec<_>, Vec<_>) = faults.into_iter().partition(|(row, _)| known.contains(row));
        DeadLetters { is_echo: true, ..self.dead_letters.clone() }.report(&shape, batch, &echoed, out)?;
        self.dead_letters.report(&shape, batch, &own, out)
    }
}

impl Bolt for Decode {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let decoded = self.decoder.decode(batch)?;
        self.first_records.note(batch, &decoded)?;
        let Decoded { good, fields, faults, .. } = decoded;
        self.report(batch, faults, out)?;
        let rows = good.num_rows();
        let (own, beside) = good.columns().split_at(FIRST_FIELD);
        let columns = own.iter().chain(&fields).chain(beside).chain([good.column(RAW)]).cloned();
        let columns = columns
            .zip(&self.wanted)
            .map(|(column, wanted)| if *wanted { column } else { placeholder(rows) });
        out.emit(block_of(columns.collect(), rows));
        Ok(())
    }

    fn finish(&mut self, ending: Ending, _: &mut Output) -> Result<(), Failure> {
        self.first_records.finish(ending)
    }
}
