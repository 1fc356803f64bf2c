//! A join's further condition. A pair on which it fails is a dead letter, and no match.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, UInt32Type};
use datafusion_common::{Result, plan_err};
use datafusion_expr::Expr;
use orientstream_runtime::{Failure, Output};

use crate::dead_letters::DeadLetters;
use crate::shape::{Shape, block_of};
use crate::sql::{Compiled, Projection};
use crate::types::show_type;

pub fn compile_condition(condition: Option<Expr>, joined: &Shape) -> Result<Option<Compiled>> {
    match condition.map(|it| Compiled::new(it, joined)).transpose()? {
        Some(it) if it.data_type != DataType::Boolean => plan_err!(
            "the join's condition is of type {}; write a comparison, such as `price > 0`",
            show_type(&it.data_type)
        ),
        compiled => Ok(compiled),
    }
}

#[derive(Clone)]
pub struct Condition(Projection);

impl Condition {
    pub fn new(joined: &Shape, condition: Compiled, dead_letters: &DeadLetters) -> Self {
        Self(Projection::new(joined.clone(), vec![("where".to_owned(), condition)], dead_letters))
    }

    /// Whether it holds for each row of `pairs`.
    pub fn judge(&self, pairs: &RecordBatch, out: &mut Output) -> Result<Vec<bool>, Failure> {
        // Rows that fail drop out, so each carries its number.
        let numbers = Arc::new(UInt32Array::from_iter_values(0..pairs.num_rows() as u32));
        let numbered = pairs.columns().iter().cloned().chain([numbers as _]).collect();
        let mut holds = vec![false; pairs.num_rows()];
        if let Some(evaluated) = self.0.evaluate(&block_of(numbered, pairs.num_rows()), out)? {
            let numbers = evaluated.rows.column(pairs.num_columns()).as_primitive::<UInt32Type>();
            for (number, truth) in numbers.values().iter().zip(evaluated.values[0].as_boolean()) {
                holds[*number as usize] = truth == Some(true);
            }
        }
        Ok(holds)
    }
}
