use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Failure, Output};
use orientstream_spec::manifest::{Named, Placed};
use orientstream_spec::{choice_setting, settings};

use crate::plan::{Site, Stage, passing_all};
use crate::registry::ComponentType;
use crate::shape::{RETRACT, Shape};
use crate::sql::{Compiled, Evaluated, Projection, parse_expression};
use crate::types::show_type;

const FIRST_STREAM: usize = 2;

settings! {
    /// Sends records to the streams `id.name` by their conditions. Those that meet none stay on `id`.
    pub struct Router {
        /// Each stream's name, and its SQL condition.
        streams: Placed<Named<Placed<String>>>,
        /// Whether a record goes to the first stream whose condition it meets, or to all of them.
        to: Matches = "first",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Matches {
    First,
    All,
}

choice_setting!(Matches { "first" => Matches::First, "all" => Matches::All });

impl ComponentType for Router {
    fn plan(self, site: &mut Site) -> Option<()> {
        let streams = self.streams.value.0;
        if streams.is_empty() {
            return site.refuse(self.streams.place, "has no streams", "write `name: condition` for each");
        }
        let inputs = site.inputs()?;
        let (shape, route) = (&inputs.shape, site.stateless_route(&inputs.shape));
        let conditions: Vec<_> =
            streams.iter().map(|(name, text)| condition(site, name, text, shape)).collect();
        let conditions: Vec<(String, Compiled)> = conditions.into_iter().collect::<Option<_>>()?;
        let can_fail = conditions.iter().any(|(_, it)| it.can_fail);
        // A row that moves to another stream must be taken back from the old one.
        let reads = conditions.iter().flat_map(|(_, it)| it.reads.iter().copied());
        let reads: Vec<usize> = reads.chain(shape.key.as_ref().map(|_| RETRACT)).collect();
        let input = shape.clone();
        let stage = Stage::cloning("route", move |opening| {
            Ok(Switch {
                conditions: Projection::new(input, conditions, &opening.dead_letters),
                to: self.to,
                is_read: opening.wanted.iter().map(|columns| !columns.is_empty()).collect(),
            })
        });
        let mut stage = stage
            .fed(&inputs.streams, route?, reads)
            .can_fail(can_fail)
            .emits(shape.clone(), passing_all(shape));
        for (name, _) in &streams {
            stage = stage.also_emits(&name.value, shape.clone(), passing_all(shape));
        }
        let rest = site.add(stage);
        for (index, (name, _)) in streams.iter().enumerate() {
            site.publish(&name.value, site.sibling(&rest, FIRST_STREAM + index));
        }
        Some(())
    }
}

fn condition(
    site: &mut Site,
    name: &Placed<String>,
    text: &Placed<String>,
    shape: &Shape,
) -> Option<(String, Compiled)> {
    let is_plain = name.value.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
    if !is_plain || ["", "errors", "late"].contains(&name.value.as_str()) {
        let fix = "use ASCII letters, digits, `_` and `-`; `errors` and `late` are for dead letters and late records";
        return site.refuse(name.place, &format!("cannot name a stream `{}`", name.value), fix);
    }
    let expression = parse_expression(site, text, shape)?;
    let compiled =
        Compiled::new(expression, shape).map_err(|error| site.refuse_sql(text.place, &error)).ok()?;
    if compiled.data_type != DataType::Boolean {
        let message =
            format!("routes to `{}` by a value of type {}", name.value, show_type(&compiled.data_type));
        return site.refuse(text.place, &message, "write a condition, such as `code > 0`");
    }
    Some((name.value.clone(), compiled))
}

#[derive(Clone)]
struct Switch {
    conditions: Projection,
    to: Matches,
    /// For each stream.
    is_read: Vec<bool>,
}

impl Bolt for Switch {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let Some(Evaluated { rows, values }) = self.conditions.evaluate(batch, out)? else { return Ok(()) };
        let mut emit = |stream: usize, chosen: BooleanBuffer| -> Result<(), Failure> {
            if self.is_read[stream] {
                out.emit_on(stream, filter_record_batch(&rows, &BooleanArray::new(chosen, None))?);
            }
            Ok(())
        };
        let mut rest = BooleanBuffer::new_set(rows.num_rows());
        for (index, truth) in values.iter().map(|truth| truth.as_boolean()).enumerate() {
            let met = truth.nulls().map_or(truth.values().clone(), |known| truth.values() & known.inner());
            emit(FIRST_STREAM + index, if self.to == Matches::First { &met & &rest } else { met.clone() })?;
            rest = &rest & &!&met;
        }
        emit(0, rest)
    }
}
