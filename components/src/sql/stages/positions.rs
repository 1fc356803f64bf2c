//! Expressions whose columns are named by their position, so that they can move through a plan whatever
//! its aliases are.

use std::collections::BTreeSet;

use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion_common::{Column, DFSchema, Result};
use datafusion_expr::{Expr, ident};

/// `expression` without its aliases, and with the positions in `schema` for names.
pub fn positional(expression: &Expr, schema: &DFSchema) -> Result<Expr> {
    let renamed = expression.clone().transform_up(|node| match node {
        Expr::Column(column) => {
            let name = schema.index_of_column(&column)?.to_string();
            Ok(Transformed::yes(Expr::Column(Column { relation: None, name, spans: column.spans })))
        }
        Expr::Alias(alias) => Ok(Transformed::yes(*alias.expr)),
        other => Ok(Transformed::no(other)),
    });
    renamed.data()
}

pub fn all_positional(expressions: &[Expr], schema: &DFSchema) -> Result<Vec<Expr>> {
    expressions.iter().map(|expression| positional(expression, schema)).collect()
}

pub fn at(position: usize) -> Expr {
    ident(position.to_string())
}

/// The position, if `expression` is just a column.
pub fn position(expression: &Expr) -> Option<usize> {
    expression.try_as_col()?.name.parse().ok()
}

pub fn positions(expression: &Expr) -> BTreeSet<usize> {
    expression.column_refs().iter().filter_map(|column| column.name.parse().ok()).collect()
}

/// Puts `value` in the place of each column. One that stays a column keeps its place in the query.
pub fn substituted(expression: &Expr, value: impl Fn(usize) -> Expr) -> Expr {
    let replaced = expression.clone().transform_up(|node| {
        Ok(match (position(&node).map(&value), node) {
            (Some(Expr::Column(new)), Expr::Column(old)) => {
                Transformed::yes(Expr::Column(Column { spans: old.spans, ..new }))
            }
            (Some(new), _) => Transformed::yes(new),
            (None, node) => Transformed::no(node),
        })
    });
    replaced.data().expect("no step fails")
}

/// Divides `conditions` into those that can be tested below a step, rewritten for there, and the rest.
/// `origin` says which column below a column is a copy of.
pub fn split(conditions: Vec<Expr>, origin: impl Fn(usize) -> Option<usize>) -> (Vec<Expr>, Vec<Expr>) {
    let (below, above): (Vec<_>, Vec<_>) = conditions.into_iter().partition(|condition| {
        let used = positions(condition);
        !used.is_empty() && used.into_iter().all(|column| origin(column).is_some())
    });
    (below.iter().map(|it| substituted(it, |column| at(origin(column).unwrap_or(column)))).collect(), above)
}
