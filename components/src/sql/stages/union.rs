//! UNION ALL. It needs no stage of its own: the next one reads every branch.

use arrow::datatypes::DataType;
use datafusion_common::Result;
use datafusion_expr::type_coercion::binary::type_union_coercion;
use datafusion_expr::{Expr, LogicalPlan, Union, cast};

use super::Planner;
use super::positions::split;
use super::relation::{Column, Relation};
use crate::plan::Inputs;
use crate::sql::refusal::{Planned, place_of, refuse};
use crate::sql::type_of;
use crate::types::{carried_as, show_type};

/// Unions of a WITH query with itself would double this at every step.
const MAX_STREAMS: usize = 256;

impl Planner<'_, '_> {
    pub(super) fn union(&mut self, union: &Union, conditions: Vec<Expr>) -> Planned<Relation> {
        // Below, a condition would see a branch's own type where the union has a wider one.
        let kind = |plan: &LogicalPlan, column| plan.schema().field(column).data_type().clone();
        let agreed =
            |column| union.inputs.iter().all(|it| kind(it, column) == kind(&union.inputs[0], column));
        let (below, above) = split(conditions, |column| agreed(column).then_some(column));
        let lowered = union.inputs.iter().map(|input| self.lower(input, below.clone()));
        let mut branches: Vec<Relation> = lowered.collect::<Planned<_>>()?;
        if let Some(updating) = branches.iter().find(|branch| branch.inputs.shape.key.is_some()) {
            return refuse(
                place_of(updating.columns.iter().map(|column| &column.value)),
                "has a UNION with an updating table, so one branch's rows would replace another's",
                "put the UNION ALL in a subquery, and aggregate or rank outside it",
            );
        }
        for position in 0..union.schema.fields().len() {
            align(&mut branches, position)?;
        }
        let mut aligned = Vec::new();
        for branch in branches {
            let fields = branch.columns.iter().map(|column| branch.field_of(&column.value));
            let in_place = fields.eq(branch.inputs.shape.columns().map(Some));
            aligned.push(if in_place { branch } else { self.select(branch)? });
        }
        let mut shape = aligned[0].inputs.shape.clone();
        shape.times.retain(|time| aligned.iter().all(|branch| branch.inputs.shape.times.contains(time)));
        shape
            .window
            .take_if(|window| aligned.iter().any(|branch| branch.inputs.shape.window != Some(*window)));
        let streams: Vec<_> = aligned.iter().flat_map(|branch| branch.inputs.streams.clone()).collect();
        if streams.len() > MAX_STREAMS {
            return refuse(
                None,
                format!("has a UNION of more than {MAX_STREAMS} streams"),
                "unite fewer at a time, in bolts of their own",
            );
        }
        let lineage = aligned.iter().fold(0, |sum: u64, branch| sum.wrapping_add(branch.lineage));
        let mut united = Relation { inputs: Inputs { streams, shape }, lineage, ..aligned[0].clone() };
        united.window_size.take_if(|size| aligned.iter().any(|branch| branch.window_size != Some(*size)));
        for (position, column) in united.columns.iter_mut().enumerate() {
            column.is_processing_time = aligned.iter().all(|it| it.columns[position].is_processing_time);
        }
        self.filter(united, above)
    }
}

/// Casts one column of every branch to a type that holds them all.
fn align(branches: &mut [Relation], position: usize) -> Planned<()> {
    let type_in = |branch: &Relation| match &branch.columns[position].value {
        Expr::Literal(value, _) if value.data_type() == DataType::Null => Ok(DataType::Null),
        value => type_of(value, &branch.inputs.shape),
    };
    let kinds: Vec<DataType> = branches.iter().map(type_in).collect::<Result<_>>()?;
    let mut common = DataType::Null;
    for (kind, branch) in kinds.iter().zip(&*branches).filter(|(kind, _)| !kind.is_null()) {
        let Some(wider) = type_union_coercion(&common, kind).as_ref().and_then(carried_as) else {
            let Column { name, value, .. } = &branch.columns[position];
            let message =
                format!("has a UNION in which `{name}` is {} and {}", show_type(&common), show_type(kind));
            return refuse(place_of([value]), message, "CAST it to one type");
        };
        common = wider;
    }
    for (branch, _) in branches.iter_mut().zip(kinds).filter(|(_, kind)| *kind != common) {
        let value = &mut branch.columns[position].value;
        *value = cast(value.clone(), common.clone());
    }
    Ok(())
}
