use arrow::array::RecordBatch;
use datafusion_expr::Expr;
use orientstream_runtime::{Bolt, Failure, Output, Route};
use orientstream_spec::manifest::{Named, Placed};
use orientstream_spec::settings;

use crate::plan::{Inputs, Site, Stage, passing_origin};
use crate::registry::ComponentType;
use crate::shape::{FIRST_FIELD, RETRACT, Shape};
use crate::sql::{Compiled, Projection, column, parse_expression};
use crate::types::check_distinct;

settings! {
    /// Emits the fields that it names, followed by those that it computes.
    pub struct Select {
        /// Fields to pass on. `"*"` stands for all that are not computed here.
        fields: Option<Vec<Placed<String>>>,
        /// New fields, each a SQL expression.
        compute: Option<Named<Placed<String>>>,
    }
}

impl ComponentType for Select {
    fn plan(self, site: &mut Site) -> Option<()> {
        let (fields, compute) =
            (self.fields.unwrap_or_default(), self.compute.map_or(Vec::new(), |named| named.0));
        if fields.is_empty() && compute.is_empty() {
            return site.refuse(
                site.component.id.place,
                "selects nothing",
                "add `fields: [a, b]`, or `compute:` with `name: expression`",
            );
        }
        let inputs = site.inputs()?;
        let (shape, route) = (&inputs.shape, site.stateless_route(&inputs.shape));
        let mut outputs: Vec<Option<(Placed<String>, Expr)>> = Vec::new();
        for field in &fields {
            let passed = |index| {
                (Placed { value: shape.name(index).to_owned(), place: field.place }, column(shape, index))
            };
            if field.value == "*" {
                let kept = shape
                    .columns()
                    .filter(|index| compute.iter().all(|(name, _)| name.value != shape.name(*index)));
                outputs.extend(kept.map(passed).map(Some));
            } else {
                outputs.push(site.column(shape, field, "selects").map(passed));
            }
        }
        for (name, text) in &compute {
            outputs.push(
                parse_expression(site, text, shape)
                    .map(|it| (Placed { value: name.value.clone(), place: text.place }, it)),
            );
        }
        let distinct = check_distinct(outputs.iter().flatten().map(|(name, _)| name), site.problems);
        let mut compile = |(name, expression): &(Placed<String>, Expr)| {
            let compiled =
                Compiled::new(expression.clone(), shape).map_err(|error| site.refuse_sql(name.place, &error));
            Some((name.value.clone(), compiled.ok()?))
        };
        let compiled: Vec<_> = outputs.iter().map(|output| compile(output.as_ref()?)).collect();
        let compiled: Vec<_> = compiled.into_iter().collect::<Option<_>>().filter(|_| distinct)?;
        let mut key = Vec::new();
        for part in shape.key.iter().flatten() {
            let Some(position) = outputs.iter().flatten().position(|(_, it)| *it == column(shape, *part))
            else {
                let message =
                    format!("drops `{}`, which is in the key of its updating input", shape.name(*part));
                return site.refuse(
                    site.component.id.place,
                    &message,
                    "add it to `fields`, so that each row says what it replaces",
                );
            };
            key.push(FIRST_FIELD + position);
        }
        site.add(select_stage(&inputs, route?, compiled, shape.key.as_ref().map(|_| key)));
        Some(())
    }
}

/// `key` is that of the output, if it is updating.
pub fn select_stage(
    inputs: &Inputs,
    route: Route,
    outputs: Vec<(String, Compiled)>,
    key: Option<Vec<usize>>,
) -> Stage {
    let mut shape =
        Shape::new(outputs.iter().map(|(name, compiled)| (name.clone(), compiled.data_type.clone())));
    shape.key = key;
    let moved =
        |column| Some(FIRST_FIELD + outputs.iter().position(|(_, it)| it.passed_column() == Some(column))?);
    let shape = shape.with_times_of(&inputs.shape, moved);
    let reads = |(index, (_, it)): (usize, &(String, Compiled))| {
        it.reads.clone().into_iter().map(move |read| (FIRST_FIELD + index, read))
    };
    let needs: Vec<_> = outputs.iter().enumerate().flat_map(reads).chain(passing_origin()).collect();
    let (input, can_fail) = (inputs.shape.clone(), outputs.iter().any(|(_, compiled)| compiled.can_fail));
    let stage = Stage::cloning("select", move |opening| {
        let all = Projection::new(input, outputs, &opening.dead_letters);
        Ok(Project(all.only(|index| opening.wants(0, FIRST_FIELD + index))))
    });
    // Should a key's new row fail, the retraction of its old one still takes that away.
    let reads = (can_fail && inputs.shape.key.is_some()).then_some(RETRACT);
    stage.fed(&inputs.streams, route, reads).can_fail(can_fail).emits(shape, needs)
}

#[derive(Clone)]
struct Project(Projection);

impl Bolt for Project {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        if let Some(evaluated) = self.0.evaluate(batch, out)? {
            out.emit(evaluated.into_block());
        }
        Ok(())
    }
}
