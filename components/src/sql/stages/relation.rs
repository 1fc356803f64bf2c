//! A table in the middle of a query: a stream, and how to get the table's columns from its fields.

use datafusion_expr::expr::Sort;
use datafusion_expr::{Expr, Operator, ident};
use orientstream_runtime::hash_key;

use super::positions::{position, substituted};
use super::window::Unplaced;
use crate::plan::Inputs;
use crate::shape::Shape;
use crate::sql::refusal::{Planned, place_of, refuse};
use crate::sql::{column, spelled};

#[derive(Clone)]
pub struct Relation {
    /// It may have fields that the table does not show, such as the key of an updating stream.
    pub inputs: Inputs,
    pub columns: Vec<Column>,
    /// The first stream that it comes from.
    pub table: String,
    /// A hash of every operator that it has come through.
    pub lineage: u64,
    pub unplaced: Option<Unplaced>,
    /// In microseconds, if its rows have windows and all are equally long.
    pub window_size: Option<i64>,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// Over the stream's fields.
    pub value: Expr,
    /// It is `PROCTIME()`, though its value may have been computed since.
    pub is_processing_time: bool,
}

impl Column {
    pub fn new(name: &str, value: Expr) -> Self {
        let is_processing_time = matches!(&value, Expr::ScalarFunction(call) if call.name() == "proctime");
        Self { name: name.to_owned(), value, is_processing_time }
    }

    /// Whether using it twice would do its work twice.
    pub fn is_computed(&self) -> bool {
        !matches!(self.value, Expr::Column(_) | Expr::Literal(..))
    }
}

impl Relation {
    pub fn of_table(name: &str, inputs: Inputs) -> Self {
        let table = name.to_lowercase();
        Self {
            columns: columns_of(&inputs),
            lineage: hash_key(table.as_bytes()),
            table,
            inputs,
            unplaced: None,
            window_size: None,
        }
    }

    /// A positional expression as one over the stream's fields.
    pub fn value(&self, expression: &Expr) -> Expr {
        substituted(expression, |position| self.columns[position].value.clone())
    }

    /// A positional expression as a column, which is named by its text unless it is one already.
    pub fn column(&self, expression: &Expr) -> Column {
        match position(expression) {
            Some(position) => Column { value: self.value(expression), ..self.columns[position].clone() },
            None => Column::new(&self.show(expression), self.value(expression)),
        }
    }

    /// The stream's field that `value` is, if it is just a field.
    pub fn field_of(&self, value: &Expr) -> Option<usize> {
        let (shape, name) = (&self.inputs.shape, &value.try_as_col()?.name);
        shape.columns().find(|field| shape.name(*field) == name)
    }

    /// The same, if watermarks speak for that field.
    pub fn event_time(&self, value: &Expr) -> Option<usize> {
        self.field_of(value).filter(|field| self.inputs.shape.times.contains(field))
    }

    /// Sorts the columns, each of which belongs at its entry in `positions`.
    pub fn reorder(&mut self, positions: Vec<usize>) {
        let mut placed: Vec<_> = positions.into_iter().zip(self.columns.drain(..)).collect();
        placed.sort_by_key(|(position, _)| *position);
        self.columns = placed.into_iter().map(|(_, column)| column).collect();
    }

    /// A name for a field to be added to the stream.
    pub fn fresh_field(&self, wanted: &str) -> String {
        Names::of(&self.inputs.shape).fresh(wanted)
    }

    /// A row of an updating stream is taken back by computing it again, which must give the same result.
    pub fn require_repeatable(&self, expression: &Expr) -> Planned<()> {
        if self.inputs.shape.key.is_none() || !expression.is_volatile() {
            return Ok(());
        }
        let message = "uses a function such as now() or random() on an updating table, whose rows it could not take back";
        refuse(
            place_of([expression]),
            message,
            "call it before the aggregate, or in the outermost SELECT list",
        )
    }

    /// A positional expression as SQL. Operator ids come from this text, so stored state depends on it.
    pub fn show(&self, expression: &Expr) -> String {
        spelled(&substituted(expression, |position| ident(&self.columns[position].name)))
    }

    /// In an order that does not depend on how they were written.
    pub fn show_conditions(&self, conditions: &[Expr]) -> String {
        let show = |condition: &Expr| match condition {
            Expr::BinaryExpr(it) if it.op == Operator::Or && conditions.len() > 1 => {
                format!("({})", self.show(condition))
            }
            _ => self.show(condition),
        };
        let mut shown: Vec<String> = conditions.iter().map(show).collect();
        shown.sort();
        shown.join(" AND ")
    }

    pub fn show_order(&self, Sort { expr, asc, nulls_first }: &Sort) -> String {
        let (direction, nulls) =
            (if *asc { "" } else { " DESC" }, if *nulls_first { " NULLS FIRST" } else { "" });
        format!("{}{direction}{nulls}", self.show(expr))
    }

    pub fn show_all(&self, expressions: &[Expr]) -> String {
        expressions.iter().map(|expression| self.show(expression)).collect::<Vec<_>>().join(", ")
    }
}

/// One column for each field of a stream.
pub fn columns_of(inputs: &Inputs) -> Vec<Column> {
    let shape = &inputs.shape;
    shape.columns().map(|field| Column::new(shape.name(field), column(shape, field))).collect()
}

/// Gives the fields of one stream distinct names.
#[derive(Default)]
pub struct Names(std::collections::HashSet<String>);

impl Names {
    pub fn of(shape: &Shape) -> Self {
        Self(shape.names().map(str::to_owned).collect())
    }

    pub fn fresh(&mut self, wanted: &str) -> String {
        let mut names =
            std::iter::once(wanted.to_owned()).chain((2..).map(|repeat| format!("{wanted}_{repeat}")));
        names.find(|name| self.0.insert(name.clone())).unwrap_or_default()
    }
}
