//! The keys of a join: one type for both sides, and never equal when null.

use arrow::array::{Array, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion_common::{Result, plan_err};
use datafusion_expr::Expr;
use datafusion_expr::binary::comparison_coercion;

use crate::bolts::select_stage;
use crate::plan::{Inputs, Site, natural_route};
use crate::shape::{FIRST_FIELD, Shape};
use crate::sql::{Compiled, column, type_of};
use crate::types::{carried_as, show_type};

/// Each side's keys, cast so that equal values encode alike.
pub fn compile_keys(on: &[(Expr, Expr)], left: &Shape, right: &Shape) -> Result<[Vec<Compiled>; 2]> {
    let mut keys = [Vec::new(), Vec::new()];
    for (one, other) in on {
        let types = [type_of(one, left)?, type_of(other, right)?];
        let common = comparison_coercion(&types[0], &types[1]).as_ref().and_then(carried_as);
        let Some(common) = common.filter(|kind| !kind.is_nested()) else {
            let [this, that] = types.each_ref().map(show_type);
            return plan_err!(
                "`{one}` of type {this} cannot be joined with `{other}` of type {that}; \
                 CAST them to one type that is no list and has no fields"
            );
        };
        // Both widths of integer have one encoding.
        let kind =
            |own: &DataType| if own.is_integer() && common.is_integer() { own } else { &common }.clone();
        keys[0].push(Compiled::with_type(one.clone(), left, kind(&types[0]))?);
        keys[1].push(Compiled::with_type(other.clone(), right, kind(&types[1]))?);
    }
    Ok(keys)
}

/// Null where any of `columns` is.
pub fn nulls_in(batch: &RecordBatch, columns: impl IntoIterator<Item = usize>) -> Option<NullBuffer> {
    columns
        .into_iter()
        .fold(None, |all, column| NullBuffer::union(all.as_ref(), batch.column(column).nulls()))
}

/// Records are routed by columns, so keys that are computed get a stage that appends them.
pub fn with_key_columns(
    site: &mut Site,
    inputs: &Inputs,
    keys: Vec<Compiled>,
) -> Result<(Inputs, Vec<usize>)> {
    if let Some(columns) = keys.iter().map(Compiled::passed_column).collect() {
        return Ok((inputs.clone(), columns));
    }
    let shape = &inputs.shape;
    let passed = |index| Ok((shape.name(index).to_owned(), Compiled::new(column(shape, index), shape)?));
    let mut outputs: Vec<(String, Compiled)> = shape.columns().map(passed).collect::<Result<_>>()?;
    let column_of = |key: Compiled| {
        key.passed_column().unwrap_or_else(|| {
            outputs.push((unused_name("_key", &outputs), key));
            FIRST_FIELD + outputs.len() - 1
        })
    };
    let columns = keys.into_iter().map(column_of).collect();
    let stage = select_stage(inputs, natural_route(shape), outputs, shape.key.clone());
    Ok((site.add(stage.part("key")).into(), columns))
}

pub fn unused_name<T>(name: &str, fields: &[(String, T)]) -> String {
    let mut names = std::iter::once(name.to_owned()).chain((2..).map(|repeat| format!("{name}_{repeat}")));
    names.find(|name| fields.iter().all(|(other, _)| other != name)).unwrap_or_default()
}
