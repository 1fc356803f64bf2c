use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::{filter_record_batch, not, prep_null_mask_filter};
use arrow::datatypes::DataType;
use orientstream_runtime::{Bolt, Failure, Output, Route};
use orientstream_spec::manifest::Placed;
use orientstream_spec::settings;

use crate::plan::{Inputs, Site, Stage, passing_all};
use crate::registry::ComponentType;
use crate::shape::RETRACT;
use crate::sql::{Compiled, Evaluated, Projection, parse_expression};
use crate::types::show_type;

const REJECTED: usize = 2;

settings! {
    /// Keeps the records for which a condition is true. The others go to the stream `id.rejected`.
    pub struct Filter {
        /// A SQL condition.
        r#where: Placed<String>,
    }
}

impl ComponentType for Filter {
    fn plan(self, site: &mut Site) -> Option<()> {
        let inputs = site.inputs()?;
        let route = site.stateless_route(&inputs.shape);
        let expression = parse_expression(site, &self.r#where, &inputs.shape)?;
        let condition = Compiled::new(expression, &inputs.shape)
            .map_err(|error| site.refuse_sql(self.r#where.place, &error))
            .ok()?;
        if condition.data_type != DataType::Boolean {
            let message = format!("has a `where` of type {}", show_type(&condition.data_type));
            return site.refuse(self.r#where.place, &message, "write a condition, such as `code > 0`");
        }
        let kept = site.add(filter_stage(&inputs, route?, condition));
        site.publish("rejected", site.sibling(&kept, REJECTED));
        Some(())
    }
}

pub fn filter_stage(inputs: &Inputs, route: Route, condition: Compiled) -> Stage {
    let (shape, can_fail) = (inputs.shape.clone(), condition.can_fail);
    // A row that no longer passes must be taken back, which takes the retraction of its old value.
    let reads: Vec<usize> =
        condition.reads.iter().copied().chain(shape.key.as_ref().map(|_| RETRACT)).collect();
    let stage = Stage::cloning("filter", move |opening| {
        let condition = Projection::new(shape, vec![("where".to_owned(), condition)], &opening.dead_letters);
        Ok(Sieve { condition, emits_rejected: !opening.wanted[REJECTED].is_empty() })
    });
    let stage = stage.fed(&inputs.streams, route, reads).can_fail(can_fail);
    let shape = &inputs.shape;
    stage.emits(shape.clone(), passing_all(shape)).also_emits("rejected", shape.clone(), passing_all(shape))
}

#[derive(Clone)]
struct Sieve {
    condition: Projection,
    emits_rejected: bool,
}

impl Bolt for Sieve {
    fn process(&mut self, _: usize, batch: &RecordBatch, out: &mut Output) -> Result<(), Failure> {
        let Some(Evaluated { rows, values }) = self.condition.evaluate(batch, out)? else { return Ok(()) };
        let truth = values[0].as_boolean();
        let kept = if truth.null_count() > 0 { prep_null_mask_filter(truth) } else { truth.clone() };
        out.emit(filter_record_batch(&rows, &kept)?);
        if self.emits_rejected {
            out.emit_on(REJECTED, filter_record_batch(&rows, &not(&kept)?)?);
        }
        Ok(())
    }
}
