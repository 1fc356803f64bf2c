//! The keys of a join: one type for both sides, and never equal when null.

use arrow::array::{Array, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use datafusion_common::{Result, plan_err};
use datafusion_expr::Expr;
use datafusion_expr::binary::comparison_coercion;

use crate::shape::Shape;
use crate::sql::{Compiled, type_of};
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
