//! Several expressions over one stream. A row on which one fails becomes a dead letter, and the rest go on.

use arrow::array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow::compute::{concat, concat_batches};
use datafusion_common::Result;
use orientstream_runtime::{Failure, Output};

use super::{Compiled, describe_error};
use crate::dead_letters::{DeadLetters, Fault};
use crate::shape::{FIRST_FIELD, Shape, block_of, placeholder, retractions};

#[derive(Clone)]
pub struct Projection {
    input: Shape,
    /// Each with its name for messages. `None` where nothing reads the result.
    expressions: Vec<Option<(String, Compiled)>>,
    dead_letters: DeadLetters,
}

/// The rows on which nothing failed, and each expression's values for them.
pub struct Evaluated {
    pub rows: RecordBatch,
    pub values: Vec<ArrayRef>,
}

impl Evaluated {
    /// A block of the values, in which each row keeps its origin.
    pub fn into_block(self) -> RecordBatch {
        let origin = self.rows.columns()[..FIRST_FIELD].iter().cloned();
        block_of(origin.chain(self.values).collect(), self.rows.num_rows())
    }
}

impl Projection {
    pub fn new(input: Shape, expressions: Vec<(String, Compiled)>, dead_letters: &DeadLetters) -> Self {
        Self {
            input,
            expressions: expressions.into_iter().map(Some).collect(),
            dead_letters: dead_letters.clone(),
        }
    }

    /// Skips the expressions whose position is not `wanted`.
    pub fn only(mut self, wanted: impl Fn(usize) -> bool) -> Self {
        self.expressions.iter_mut().enumerate().for_each(|(index, it)| _ = it.take_if(|_| !wanted(index)));
        self
    }

    /// A null for each expression, `rows` times.
    pub fn nulls(&self, rows: usize) -> impl Iterator<Item = ArrayRef> {
        self.expressions.iter().map(move |it| {
            it.as_ref().map_or(placeholder(rows), |(_, it)| new_null_array(&it.data_type, rows))
        })
    }

    /// `None` if every row failed.
    pub fn evaluate(&self, batch: &RecordBatch, out: &mut Output) -> Result<Option<Evaluated>, Failure> {
        self.evaluate_noting(batch, out, &mut Vec::new())
    }

    /// Like `evaluate`, and adds the rows that became dead letters to `failed`.
    pub fn evaluate_noting(
        &self,
        batch: &RecordBatch,
        out: &mut Output,
        failed: &mut Vec<u32>,
    ) -> Result<Option<Evaluated>, Failure> {
        let (mut parts, mut faults) = (Vec::new(), Vec::new());
        self.bisect(batch.clone(), 0, &mut parts, &mut faults);
        // The row that a retraction takes back failed in the same way, and was reported then.
        faults.retain(|(row, _)| !retractions(batch).is_some_and(|retracted| retracted.value(*row)));
        self.dead_letters.report(&self.input, batch, &faults, out)?;
        failed.extend(faults.iter().map(|(row, _)| *row as u32));
        if parts.len() <= 1 {
            return Ok(parts.pop());
        }
        let joined = |index: usize| {
            concat(&parts.iter().map(|part| &*part.values[index]).collect::<Vec<&dyn Array>>())
        };
        let values = (0..self.expressions.len()).map(joined).collect::<Result<_, _>>()?;
        Ok(Some(Evaluated {
            rows: concat_batches(batch.schema_ref(), parts.iter().map(|part| &part.rows))?,
            values,
        }))
    }

    fn bisect(
        &self,
        rows: RecordBatch,
        first_row: usize,
        parts: &mut Vec<Evaluated>,
        faults: &mut Vec<Fault>,
    ) {
        let evaluate = |expression: &Option<(String, Compiled)>| match expression {
            Some((name, it)) => {
                it.evaluate(&rows).map_err(|error| format!("`{name}` failed: {}", describe_error(&error)))
            }
            None => Ok(placeholder(rows.num_rows())),
        };
        match (self.expressions.iter().map(evaluate).collect(), rows.num_rows()) {
            (Ok(values), _) => parts.push(Evaluated { rows, values }),
            (Err(reason), 1) => faults.push((first_row, reason)),
            (Err(_), 0) => {}
            (Err(_), count) => {
                self.bisect(rows.slice(0, count / 2), first_row, parts, faults);
                self.bisect(rows.slice(count / 2, count - count / 2), first_row + count / 2, parts, faults);
            }
        }
    }
}
