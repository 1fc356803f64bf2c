//! Why a query cannot be run, and where in it.

use std::fmt;

use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_common::{Column, DataFusionError, SchemaError};
use datafusion_expr::Expr;
use datafusion_sql::sqlparser::tokenizer::Span;
use orientstream_spec::manifest::{Place, suggest};

use super::describe_error;
use super::hints::missing_function;

#[derive(Clone, Debug)]
pub struct Refusal {
    /// Counted from the start of the query.
    pub at: Option<Place>,
    /// It follows the bolt's title.
    pub message: String,
    pub fix: String,
}

pub type Planned<T> = Result<T, Refusal>;

pub fn refuse<T>(at: Option<Place>, message: impl Into<String>, fix: impl Into<String>) -> Planned<T> {
    Err(Refusal { at, message: message.into(), fix: fix.into() })
}

fn place(line: u64, column: u64) -> Option<Place> {
    (line > 0).then_some(Place { line: line as usize, column: column as usize })
}

pub fn start_of(span: Span) -> Option<Place> {
    place(span.start.line, span.start.column)
}

fn place_of_column(column: &Column) -> Option<Place> {
    column.spans.first().and_then(|span| place(span.start.line, span.start.column))
}

/// Where the first name in `expressions` stands. A logical plan remembers no other places.
pub fn place_of<'a>(expressions: impl IntoIterator<Item = &'a Expr>) -> Option<Place> {
    let mut found = None;
    for expression in expressions {
        let _ = expression.apply(|node| {
            if let Expr::Column(column) = node {
                found = found.or(place_of_column(column));
            }
            Ok(TreeNodeRecursion::Continue)
        });
    }
    found
}

/// Blames `expression` for an error that has no place of its own.
pub fn blaming(expression: &Expr) -> impl FnOnce(DataFusionError) -> Refusal {
    move |error| {
        let refusal = Refusal::from(error);
        Refusal { at: refusal.at.or_else(|| place_of([expression])), ..refusal }
    }
}

/// For an operator's own error, which is its cause and then, after a semicolon, its fix.
pub fn unbuildable(at: Option<Place>) -> impl FnOnce(DataFusionError) -> Refusal {
    move |error| match describe_error(&error).rsplit_once("; ") {
        Some((cause, fix)) => Refusal { at, message: format!("cannot be run: {cause}"), fix: fix.to_owned() },
        None => Refusal { at, ..error.into() },
    }
}

impl From<DataFusionError> for Refusal {
    fn from(error: DataFusionError) -> Self {
        let error = error.iter().next().unwrap_or(&error);
        let span = error.diagnostic().and_then(|diagnostic| diagnostic.span);
        let at = span.and_then(|span| place(span.start.line, span.start.column));
        if let Some((cause, fix)) = missing_function(error) {
            return Self { at, message: format!("has SQL that cannot be used: {cause}"), fix };
        }
        let general = || Self {
            at,
            message: format!("has SQL that cannot be used: {}", describe_error(error)),
            fix: "check the names and types in it; `explain` shows each stream's fields".to_owned(),
        };
        match error.find_root() {
            DataFusionError::External(ours) => ours.downcast_ref().cloned().unwrap_or_else(general),
            DataFusionError::SchemaError(problem, _) => match &**problem {
                SchemaError::FieldNotFound { field, valid_fields } => Self {
                    at: place_of_column(field).or(at),
                    message: format!("uses `{}`, which its tables do not have", field.flat_name()),
                    fix: suggest("they have", &field.name, valid_fields.iter().map(|known| &known.name)),
                },
                SchemaError::AmbiguousReference { field } => Self {
                    at: place_of_column(field).or(at),
                    message: format!("uses `{}`, which could mean more than one field", field.name),
                    fix: format!("write `table.{}`, or rename one of them with AS", field.name),
                },
                _ => general(),
            },
            DataFusionError::Plan(text) if text.contains("must appear in the GROUP BY clause") => Self {
                at,
                message: "uses a field that is neither in GROUP BY nor inside an aggregate".to_owned(),
                fix: "add it to GROUP BY, or put it in an aggregate such as max()".to_owned(),
            },
            _ => general(),
        }
    }
}

impl From<Refusal> for DataFusionError {
    fn from(refusal: Refusal) -> Self {
        Self::External(Box::new(refusal))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
