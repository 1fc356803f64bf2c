//! The steps that look at one row at a time: filters and projections.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::{Expr, Projection};

use super::Planner;
use super::positions::{all_positional, position, positions, split};
use super::relation::{Column, Names, Relation};
use crate::bolts::{filter_stage, select_stage};
use crate::plan::natural_route;
use crate::shape::{FIRST_FIELD, Shape};
use crate::sql::refusal::{Planned, blaming, place_of, refuse};
use crate::sql::{Compiled, column};
use crate::types::show_type;

impl Planner<'_, '_> {
    pub(super) fn filter(&mut self, relation: Relation, conditions: Vec<Expr>) -> Planned<Relation> {
        let Some(condition) = balanced_conjunction(&conditions) else { return Ok(relation) };
        let relation = self.placed(relation)?;
        let relation = self.ready_for(relation, &conditions)?;
        relation.require_repeatable(&condition)?;
        let shape = &relation.inputs.shape;
        let compiled = Compiled::new(relation.value(&condition), shape).map_err(blaming(&condition))?;
        if compiled.data_type != DataType::Boolean {
            let message = format!("has a condition of type {}", show_type(&compiled.data_type));
            return refuse(place_of([&condition]), message, "write a comparison, such as `code > 0`");
        }
        let stage = filter_stage(&relation.inputs, natural_route(shape), compiled);
        let does = format!("WHERE {}", relation.show_conditions(&conditions));
        let kept = self.operator("filter", does, &[&relation], |site| Ok(site.add(stage)))?;
        Ok(Relation { inputs: kept.inputs, lineage: kept.lineage, ..relation })
    }

    pub(super) fn project(&mut self, projection: &Projection, conditions: Vec<Expr>) -> Planned<Relation> {
        let values = all_positional(&projection.expr, projection.input.schema())?;
        let (below, above) = split(conditions, |column| position(&values[column]));
        let input = self.lower_unplaced(&projection.input, below)?;
        let computing: Vec<Expr> = values.iter().filter(|value| position(value).is_none()).cloned().collect();
        let input = self.ready_for(input, &computing)?;
        let named = |(value, written): (&Expr, &Expr)| {
            let mut column = input.column(value);
            if let Expr::Alias(alias) = written {
                column.name = self
                    .logical
                    .spellings
                    .alias(&alias.name)
                    .or(nested_name(value))
                    .unwrap_or(&alias.name)
                    .to_owned();
            }
            column
        };
        let columns = values.iter().zip(&projection.expr).map(named).collect();
        self.filter(Relation { columns, ..input }, above)
    }

    /// Computes the columns first if `expressions` use one that is computed. Copying its expression into
    /// theirs would repeat its work, and could double the plan at each subquery.
    pub(super) fn ready_for(&mut self, relation: Relation, expressions: &[Expr]) -> Planned<Relation> {
        let mut used = expressions.iter().flat_map(positions);
        if used.any(|column| relation.columns[column].is_computed()) {
            self.computed(relation)
        } else {
            Ok(relation)
        }
    }

    /// The same table, in which every column is a field of the stream.
    pub(super) fn computed(&mut self, relation: Relation) -> Planned<Relation> {
        if relation.columns.iter().all(|column| relation.field_of(&column.value).is_some()) {
            return Ok(relation);
        }
        relation.columns.iter().try_for_each(|column| relation.require_repeatable(&column.value))?;
        self.select(relation)
    }

    /// The same table as a stream of its columns, followed by what they lack of an updating stream's key.
    pub(super) fn select(&mut self, relation: Relation) -> Planned<Relation> {
        let relation = self.placed(relation)?;
        let (shape, mut names) = (&relation.inputs.shape, Names::default());
        let mut columns = relation.columns.clone();
        let mut keep = |field: &usize| {
            let shown = columns.iter().position(|it| relation.field_of(&it.value) == Some(*field));
            FIRST_FIELD
                + shown.unwrap_or_else(|| {
                    columns.push(Column::new(shape.name(*field), column(shape, *field)));
                    columns.len() - 1
                })
        };
        let key = shape.key.as_ref().map(|key| key.iter().map(&mut keep).collect());
        let compile = |it: &Column| {
            Ok((names.fresh(&it.name), Compiled::new(it.value.clone(), shape).map_err(blaming(&it.value))?))
        };
        let outputs = columns.iter().map(compile).collect::<Planned<_>>()?;
        let stage = select_stage(&relation.inputs, natural_route(shape), outputs, key);
        let shown: Vec<&str> = relation.columns.iter().map(|column| column.name.as_str()).collect();
        let does = format!("SELECT {}", shown.join(", "));
        let mut selected = self.operator("select", does, &[&relation], |site| Ok(site.add(stage)))?;
        let moved = |(old, new): (Column, Column)| Column { value: new.value, ..old };
        selected.columns = relation.columns.into_iter().zip(selected.columns).map(moved).collect();
        Ok(selected)
    }

    /// Makes `relation` the bolt's main stream.
    pub(super) fn output(&mut self, mut relation: Relation) -> Planned<()> {
        let mut names = Names::default();
        for (column, field) in relation.columns.iter_mut().zip(self.logical.plan.schema().fields()) {
            if let Some(written) = self.logical.spellings.output(field.name()) {
                column.name = written.to_owned();
            }
            if names.fresh(&column.name) != column.name {
                let message = format!("would emit two fields named `{}`", column.name);
                return refuse(place_of([&column.value]), message, "rename one with AS, or leave it out");
            }
        }
        let shape = &relation.inputs.shape;
        let in_place =
            relation.columns.iter().map(|it| relation.field_of(&it.value)).eq(shape.columns().map(Some));
        if let ([stream], true) = (&relation.inputs.streams[..], in_place) {
            let kinds = shape.fields().map(|(_, kind)| kind);
            let mut renamed = Shape::new(relation.columns.iter().map(|it| it.name.clone()).zip(kinds));
            renamed.key.clone_from(&shape.key);
            if self.site.publish_as(stream, renamed.with_times_of(shape, Some)) {
                return Ok(());
            }
        }
        self.select(relation).map(drop)
    }
}

/// The spelling of the nested field that `value` reads.
fn nested_name(value: &Expr) -> Option<&str> {
    match value {
        Expr::ScalarFunction(call) if call.name() == "get_field" => {
            call.args.last()?.as_literal().and_then(ScalarValue::try_as_str)?
        }
        _ => None,
    }
}

/// All of `conditions`, tested in order, in a tree that stays shallow however many they are.
pub fn balanced_conjunction(conditions: &[Expr]) -> Option<Expr> {
    if conditions.len() <= 1 {
        return conditions.first().cloned();
    }
    let (first, second) = conditions.split_at(conditions.len() / 2);
    Some(balanced_conjunction(first)?.and(balanced_conjunction(second)?))
}
