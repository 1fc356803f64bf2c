//! The streams that a child declares, and the decoding of its tuples into their blocks.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, Int64Array, UInt64Array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::Fields;
use orientstream_runtime::{Failure, Output};
use orientstream_spec::manifest::Named;
use serde_json::Value;

use super::Tuple;
use super::message::items;
use crate::bolts::program::keeping_times;
use crate::dead_letters::{DeadLetters, ERRORS};
use crate::formats::JsonReader;
use crate::plan::{Opening, Site, Stage, Stream};
use crate::shape::{FIRST_FIELD, PLACE, Shape, WATERMARK, block_of, placeholder};
use crate::types;

/// Each with its name in the child. The default stream comes first.
#[derive(Clone)]
pub struct Streams(Vec<(String, Shape)>);

/// What a tuple takes over from the record that it was made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lineage {
    /// Event time takes its partition from this, even where it is not the tuple's own.
    pub place: u64,
    pub has_place: bool,
    pub watermark: i64,
}

impl Lineage {
    pub const NONE: Self = Self { place: 0, has_place: false, watermark: i64::MIN };
}

/// The number of a stage's stream, given its index among the child's.
fn number_of(index: usize) -> usize {
    if index == 0 { 0 } else { ERRORS + index }
}

impl Streams {
    /// From the keys `fields` and `streams`.
    pub fn plan(
        site: &mut Site,
        fields: Option<types::Fields>,
        named: Option<Named<types::Fields>>,
        inputs: &[Shape],
    ) -> Option<Self> {
        let shape = |fields: &types::Fields| keeping_times(Shape::new(types::declared(fields)), inputs);
        let mut all = vec![("default".to_owned(), fields.as_ref().map_or(Shape::new([]), shape))];
        for (name, fields) in named.map_or(Vec::new(), |named| named.0) {
            if ["", "default", "own_errors"].contains(&name.value.as_str()) {
                let fix = "rename it; the default stream's fields go under `fields`";
                return site.refuse(name.place, &format!("cannot name a stream `{}`", name.value), fix);
            }
            all.push((name.value, shape(&fields)));
        }
        Some(Self(all))
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.0.iter().map(|(name, shape)| (name.as_str(), shape.names().collect()))
    }

    /// Adds `stage` with these streams, and returns the default one.
    pub fn add(&self, site: &mut Site, stage: Stage) -> Stream {
        let needs = [(PLACE, PLACE), (WATERMARK, WATERMARK)];
        // `id.errors` is every component's dead letters.
        let named = || {
            self.0[1..]
                .iter()
                .map(|(name, shape)| (if name == "errors" { "own_errors" } else { name }, shape))
        };
        let stage = stage.can_fail(true).emits(self.0[0].1.clone(), needs);
        let main =
            site.add(named().fold(stage, |stage, (name, it)| stage.also_emits(name, it.clone(), needs)));
        for (index, (name, _)) in named().enumerate() {
            site.publish(name, site.sibling(&main, number_of(index + 1)));
        }
        main
    }

    pub fn decoder(&self, opening: &Opening) -> TupleDecoder {
        let layout = |(index, (name, shape)): (usize, &(String, Shape))| Layout {
            name: name.clone(),
            fields: shape.schema().fields()[FIRST_FIELD..].into(),
            labels: shape.names().map(|name| format!("{}:", Value::from(name))).collect(),
            wanted: (0..shape.width()).map(|column| opening.wants(number_of(index), column)).collect(),
        };
        let layouts = self.0.iter().enumerate().map(layout).collect();
        TupleDecoder { layouts, dead_letters: opening.dead_letters.clone() }
    }
}

#[derive(Clone)]
pub struct TupleDecoder {
    layouts: Vec<Layout>,
    dead_letters: DeadLetters,
}

#[derive(Clone)]
struct Layout {
    name: String,
    fields: Fields,
    /// Each field's `"name":`.
    labels: Vec<String>,
    /// For each column.
    wanted: Vec<bool>,
}

impl TupleDecoder {
    /// Whether something downstream acts on the event time of its tuples.
    pub fn carries_event_time(&self) -> bool {
        self.layouts.iter().any(|layout| layout.wanted[WATERMARK])
    }

    /// A tuple that does not fit its stream is a dead letter.
    pub fn emit(&self, tuples: &[(Lineage, Tuple)], out: &mut Output) -> Result<(), Failure> {
        let start = |it: &Layout| (JsonReader::new(&it.fields, &it.wanted[FIRST_FIELD..], 0), Vec::new());
        let mut blocks: Vec<(JsonReader, Vec<Lineage>)> = self.layouts.iter().map(start).collect();
        let (mut object, mut unfit, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for emitted @ (lineage, tuple) in tuples {
            let stream = tuple.stream.as_deref().unwrap_or("default");
            let pushed = match self.layouts.iter().position(|layout| layout.name == stream) {
                Some(index) => self.layouts[index]
                    .write_object(tuple, &mut object)
                    .and_then(|()| blocks[index].0.push(&object))
                    .map(|()| blocks[index].1.push(*lineage)),
                None => Err(format!("`streams` does not declare `{stream}`")),
            };
            if let Err(reason) = pushed {
                faults
                    .push((unfit.len(), format!("the program emitted a tuple that does not fit: {reason}")));
                unfit.push(emitted);
            }
        }
        for (index, ((reader, lineages), layout)) in blocks.into_iter().zip(&self.layouts).enumerate() {
            let rows = lineages.len();
            let watermarks = match layout.wanted[WATERMARK] {
                true => Arc::new(Int64Array::from_iter_values(lineages.iter().map(|it| it.watermark))),
                false => placeholder(rows),
            };
            let own = [places(lineages.iter()), placeholder(rows), placeholder(rows), watermarks];
            out.emit_on(number_of(index), block_of(own.into_iter().chain(reader.finish()).collect(), rows));
        }
        let records = BinaryViewArray::from_iter_values(unfit.iter().map(|(_, tuple)| tuple.to_record()));
        let letters = vec![places(unfit.iter().map(|(lineage, _)| lineage)), Arc::new(records)];
        self.dead_letters.report(&Shape::new([]), &block_of(letters, unfit.len()), &faults, out)
    }
}

fn places<'a>(lineages: impl Iterator<Item = &'a Lineage> + Clone) -> ArrayRef {
    let known: NullBuffer = lineages.clone().map(|it| it.has_place).collect();
    Arc::new(UInt64Array::new(lineages.map(|it| it.place).collect(), Some(known)))
}

impl Layout {
    /// Gives the tuple's values their names, for the decoder that all JSON goes through.
    fn write_object(&self, tuple: &Tuple, object: &mut Vec<u8>) -> Result<(), String> {
        let values = items(&tuple.values).unwrap_or_default();
        if values.len() != self.labels.len() {
            let (stream, declared, found) = (&self.name, self.labels.len(), values.len());
            return Err(format!(
                "its length is {found}, and that of stream `{stream}` is declared as {declared}"
            ));
        }
        object.clear();
        object.push(b'{');
        for (label, value) in self.labels.iter().zip(values) {
            // Python writes these bare, which JSON does not allow.
            let quote: &[u8] = if matches!(value, b"NaN" | b"Infinity" | b"-Infinity") { b"\"" } else { b"" };
            let comma: &[u8] = if object.len() > 1 { b"," } else { b"" };
            [comma, label.as_bytes(), quote, value, quote].iter().for_each(|it| object.extend_from_slice(it));
        }
        object.push(b'}');
        Ok(())
    }
}
