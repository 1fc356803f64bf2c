use arrow::array::{Array, AsArray, RecordBatch, UInt32Array, UInt32Builder};
use arrow::compute::take;
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Failure, Output};
use orientstream_spec::manifest::Placed;
use orientstream_spec::settings;

use crate::plan::{Site, Stage, passing_all};
use crate::registry::ComponentType;
use crate::shape::{Shape, block_of, placeholder};
use crate::types::show_type;

settings! {
    /// Emits a record for each item of a list. The item takes the list's place, and the other fields are
    /// repeated.
    pub struct Unnest {
        /// The list.
        field: Placed<String>,
        /// The name of the item. Left out, it is that of the list.
        into: Option<Placed<String>>,
        /// Whether a record whose list is empty or null is emitted once, with a null item.
        keep_empty: bool = "false",
    }
}

impl ComponentType for Unnest {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let input = &inputs.shape;
        site.require_append_only(input)?;
        let (route, list) = (site.stateless_route(input), site.column(input, &self.field, "unnests")?);
        let DataType::List(item) = input.data_type(list) else {
            let kind = show_type(input.data_type(list));
            let message = format!("unnests `{}`, which is of type {kind}", self.field.value);
            return site.refuse(self.field.place, &message, "name a list, whose type is written `[type]`");
        };
        let into = self.into.unwrap_or(Placed { value: input.name(list).to_owned(), ..self.field });
        if input.columns().any(|other| other != list && input.name(other) == into.value) {
            let message = format!("already has a field `{}`", into.value);
            return site.refuse(into.place, &message, "give `into` another name");
        }
        let field = |column| {
            if column == list { (into.value.clone(), item.data_type().clone()) } else { input.field(column) }
        };
        let (shape, width) =
            (Shape::new(input.columns().map(field)).with_times_of(input, Some), input.width());
        let stage = Stage::cloning("unnest", move |opening| {
            let wanted = (0..width).map(|column| opening.wants(0, column)).collect();
            Ok(Flatten { list, keep_empty: self.keep_empty, wanted })
        });
        site.add(stage.fed(&inputs.streams, route?, [list]).emits(shape, passing_all(input)));
        Some(())
    }
}

#[derive(Clone)]
struct Flatten {
    list: usize,
    keep_empty: bool,
    wanted: Vec<bool>,
}

impl Bolt for Flatten {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let lists = batch.column(self.list).as_list::<i32>();
        let (mut items, mut parents) = (UInt32Builder::new(), Vec::new());
        for (row, ends) in lists.offsets().windows(2).enumerate() {
            if lists.is_valid(row) && ends[0] < ends[1] {
                (ends[0]..ends[1]).for_each(|item| items.append_value(item as u32));
            } else if self.keep_empty {
                items.append_null();
            }
            parents.resize(items.values_slice().len(), row as u32);
        }
        let (rows, items, parents) = (parents.len(), items.finish(), UInt32Array::from(parents));
        let columns = batch.columns().iter().enumerate().map(|(index, column)| match self.wanted[index] {
            false => Ok(placeholder(rows)),
            true if index == self.list => take(lists.values(), &items, None),
            true => take(column, &parents, None),
        });
        out.emit(block_of(columns.collect::<Result<_, _>>()?, rows));
        Ok(())
    }
}
