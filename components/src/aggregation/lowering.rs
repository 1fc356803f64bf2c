//! From SQL results to three steps: expressions over each record, folds of those, and expressions over
//! the folds.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use datafusion_common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion_common::{Result, plan_err};
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::{Expr, ident};

use super::fold::Fold;
use super::table::{FoldOf, Layout};
use crate::shape::{FIRST_FIELD, Shape};
use crate::sql::{Compiled, spelled, type_of};
use crate::types::show_type;

pub struct Aggregation {
    pub(crate) input: Shape,
    /// Over each record: the key, and then the folds' arguments.
    pub(crate) arguments: Vec<(String, Compiled)>,
    /// What `arguments` were compiled from.
    sources: Vec<Expr>,
    /// The aggregates that the results use, each with the type of its argument.
    calls: BTreeSet<String>,
    pub(crate) layout: Layout,
    /// Over the key and the folds: the key again, and then the results.
    pub(crate) results: Vec<(String, Compiled)>,
}

impl Aggregation {
    pub fn new(input: &Shape, key: Vec<(String, Expr)>) -> Result<Self> {
        let compile = |(name, expression): &(String, Expr)| {
            Ok((name.clone(), Compiled::new(expression.clone(), input)?))
        };
        let arguments: Vec<_> = key.iter().map(compile).collect::<Result<_>>()?;
        if let Some((name, _)) = arguments.iter().find(|(_, compiled)| compiled.data_type.is_nested()) {
            return plan_err!("`{name}` is a list or has fields of its own, so it cannot be a key");
        }
        let layout = Layout {
            key_columns: (FIRST_FIELD..FIRST_FIELD + key.len()).collect(),
            key_types: arguments.iter().map(|(_, compiled)| compiled.data_type.clone()).collect(),
            folds: Vec::new(),
            retracts: input.key.is_some(),
        };
        let sources = key.iter().map(|(_, expression)| expression.clone()).collect();
        let (calls, results) = Default::default();
        let mut aggregation = Self { input: input.clone(), arguments, sources, calls, layout, results };
        for (name, _) in key {
            let compiled = Compiled::new(ident(&name), &aggregation.folded_shape())?;
            aggregation.results.push((name, compiled));
        }
        Ok(aggregation)
    }

    /// Adds an output field, which is an expression over aggregates and the key.
    pub fn add_result(&mut self, name: &str, expression: Expr) -> Result<()> {
        let keys = self.layout.key_columns.len();
        let lowered = expression.transform_down(|node| {
            let replacement = match (self.sources[..keys].iter().position(|key| *key == node), node) {
                (Some(key), _) => ident(&self.arguments[key].0),
                (None, Expr::AggregateFunction(call)) => {
                    let lowered = self.lower(name, call.clone())?;
                    self.calls.insert(self.describe(call)?);
                    lowered
                }
                (None, Expr::Column(column)) => {
                    return plan_err!(
                        "`{}` is neither in the key nor inside an aggregate such as max()",
                        column.name
                    );
                }
                (None, other) => return Ok(Transformed::no(other)),
            };
            Ok(Transformed::new(replacement, true, TreeNodeRecursion::Jump))
        });
        let compiled = Compiled::new(lowered.data()?, &self.folded_shape())?;
        self.results.push((name.to_owned(), compiled));
        Ok(())
    }

    fn describe(&self, call: AggregateFunction) -> Result<String> {
        // A plain count is the same whatever it counts.
        let typed = call.params.args.first().filter(|_| call.func.name() != "count" || call.params.distinct);
        let kind = typed.map(|argument| type_of(argument, &self.input)).transpose()?;
        let kind = kind.map(|kind| format!(" ({})", show_type(&kind))).unwrap_or_default();
        Ok(spelled(&Expr::AggregateFunction(call)) + &kind)
    }

    /// All that the state of its folds depends on. The names of the results, their order and what they
    /// compute from the aggregates are no part of it.
    pub fn facets(&self) -> Vec<(&'static str, String)> {
        let listed = |all: Vec<String>| if all.is_empty() { "none".to_owned() } else { all.join(", ") };
        let key = self.sources.iter().zip(&self.layout.key_types);
        vec![
            (
                "key",
                listed(key.map(|(key, kind)| format!("{} ({})", spelled(key), show_type(kind))).collect()),
            ),
            ("aggregates", listed(self.calls.iter().cloned().collect())),
            ("input", if self.layout.retracts { "updating" } else { "append-only" }.to_owned()),
        ]
    }

    /// A reference to the fold's result. Equal folds and equal arguments are computed once.
    pub(super) fn fold(&mut self, result: &str, fold: Fold, argument: Option<Expr>) -> Result<Expr> {
        let name = format!("{}({})", fold.name(), argument.as_ref().map(spelled).unwrap_or_default());
        let mut wanted = FoldOf { fold, column: None, argument_type: DataType::Null, name };
        if let Some(argument) = argument {
            let position =
                self.sources.iter().position(|known| *known == argument).unwrap_or(self.sources.len());
            if position == self.sources.len() {
                self.arguments.push((result.to_owned(), Compiled::new(argument.clone(), &self.input)?));
                self.sources.push(argument);
            }
            (wanted.column, wanted.argument_type) =
                (Some(FIRST_FIELD + position), self.arguments[position].1.data_type.clone());
        }
        let folds = &mut self.layout.folds;
        let position = folds.iter().position(|known| *known == wanted).unwrap_or(folds.len());
        if position == folds.len() {
            folds.push(wanted);
        }
        Ok(ident(fold_name(fold, position)))
    }

    /// The shape of a table's rows.
    pub(crate) fn folded_shape(&self) -> Shape {
        let key =
            self.arguments.iter().map(|(name, _)| name.clone()).zip(self.layout.key_types.iter().cloned());
        let folds = self.layout.folds.iter().enumerate();
        Shape::new(key.chain(
            folds.map(|(index, it)| (fold_name(it.fold, index), it.fold.result_type(&it.argument_type))),
        ))
    }

    pub(crate) fn result_shape(&self) -> Shape {
        Shape::new(self.results.iter().map(|(name, compiled)| (name.clone(), compiled.data_type.clone())))
    }

    /// The layout of a table that is fed another table's rows, if every fold can be combined.
    pub(crate) fn merging_layout(&self) -> Option<Layout> {
        let first_fold = FIRST_FIELD + self.layout.key_columns.len();
        let folds = self.layout.folds.iter().enumerate().map(|(index, it)| {
            Some(FoldOf {
                fold: it.fold.merger()?,
                column: Some(first_fold + index),
                argument_type: it.fold.result_type(&it.argument_type),
                name: it.name.clone(),
            })
        });
        Some(Layout {
            folds: folds.collect::<Option<_>>().filter(|_| !self.layout.retracts)?,
            ..self.layout.clone()
        })
    }
}

fn fold_name(fold: Fold, position: usize) -> String {
    let name = format!("{fold:?}").to_lowercase();
    format!("{}#{position}", name.split('(').next().unwrap_or_default())
}
