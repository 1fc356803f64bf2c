//! Joins. Inner joins are taken together, so that each table finds a key to join on wherever the query
//! has it, in ON or in WHERE.

use std::ops::Range;

use datafusion_expr::utils::split_conjunction_owned;
use datafusion_expr::{BinaryExpr, Expr, Join as LogicalJoin, JoinType, LogicalPlan, Operator};

use super::Planner;
use super::positions::{at, positional, positions, split, substituted};
use super::relation::{Column, Names, Relation};
use super::rows::balanced_conjunction;
use super::within::within;
use crate::joins::{Join, JoinKind, Within, joined_shape};
use crate::sql::column;
use crate::sql::refusal::{Planned, place_of, refuse, unbuildable};

fn width(plan: &LogicalPlan) -> usize {
    plan.schema().fields().len()
}

/// What ON and USING ask for, positional in the join's columns.
fn own_conditions(join: &LogicalJoin) -> Planned<Vec<Expr>> {
    let mut conditions = Vec::new();
    for (left, right) in &join.on {
        let right = substituted(&positional(right, join.right.schema())?, |it| at(it + width(&join.left)));
        conditions.push(positional(left, join.left.schema())?.eq(right));
    }
    if let Some(filter) = &join.filter {
        conditions.extend(split_conjunction_owned(positional(filter, &join.schema)?));
    }
    Ok(conditions)
}

/// Finds the tables of nested inner joins, each with its columns among them all.
fn gather<'a>(
    plan: &'a LogicalPlan,
    first: usize,
    tables: &mut Vec<(&'a LogicalPlan, Range<usize>)>,
    conditions: &mut Vec<Expr>,
) -> Planned<()> {
    match plan {
        LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
            gather(&join.left, first, tables, conditions)?;
            gather(&join.right, first + width(&join.left), tables, conditions)?;
            conditions
                .extend(own_conditions(join)?.iter().map(|it| substituted(it, |column| at(first + column))));
        }
        _ => tables.push((plan, first..first + width(plan))),
    }
    Ok(())
}

/// Takes the conditions that read `columns` alone, as conditions on just those.
fn take_within(conditions: &mut Vec<Expr>, columns: &[usize]) -> Vec<Expr> {
    let taken;
    (taken, *conditions) =
        split(std::mem::take(conditions), |column| columns.iter().position(|it| *it == column));
    taken
}

/// The two sides of an equation between the left table, which has the first `width` columns, and the right.
fn key_of(condition: &Expr, width: usize) -> Option<(&Expr, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
    let is_left = |side: &Expr| positions(side).last().is_some_and(|last| *last < width);
    let is_right = |side: &Expr| positions(side).first().is_some_and(|first| *first >= width);
    let mut orders = [(&**left, &**right), (right, left)].into_iter();
    orders.find(|(left, right)| is_left(left) && is_right(right) && !condition.is_volatile())
}

impl Planner<'_, '_> {
    pub(super) fn inner_joins(&mut self, plan: &LogicalPlan, outer: Vec<Expr>) -> Planned<Relation> {
        let (mut tables, mut conditions) = (Vec::new(), Vec::new());
        gather(plan, 0, &mut tables, &mut conditions)?;
        conditions.extend(outer);
        let volatile: Vec<Expr> = conditions.extract_if(.., |it| it.is_volatile()).collect();
        let mut waiting = Vec::new();
        for (table, columns) in tables {
            let columns: Vec<usize> = columns.collect();
            waiting.push((self.lower(table, take_within(&mut conditions, &columns))?, columns));
        }
        let (mut joined, mut columns) = waiting.remove(0);
        while !waiting.is_empty() {
            let has_key = |(_, more): &(Relation, Vec<usize>)| {
                let usable = take_within(&mut conditions.clone(), &[&columns[..], more].concat());
                usable.iter().any(|condition| key_of(condition, columns.len()).is_some())
            };
            let (next, more) = waiting.remove(waiting.iter().position(has_key).unwrap_or(0));
            columns.extend(more);
            joined = self.join(JoinKind::Inner, joined, next, take_within(&mut conditions, &columns))?;
        }
        joined.reorder(columns);
        self.filter(joined, [conditions, volatile].concat())
    }

    /// WHERE can go below the left side alone, and ON below the right. Elsewhere they would change which
    /// rows are padded with nulls.
    pub(super) fn left_join(&mut self, join: &LogicalJoin, mut conditions: Vec<Expr>) -> Planned<Relation> {
        let columns: Vec<usize> = (0..join.schema.fields().len()).collect();
        let (left, right) = columns.split_at(width(&join.left));
        let mut on = own_conditions(join)?;
        let left = self.lower(&join.left, take_within(&mut conditions, left))?;
        let right = self.lower(&join.right, take_within(&mut on, right))?;
        let joined = self.join(JoinKind::Left, left, right, on)?;
        self.filter(joined, conditions)
    }

    /// `conditions` and the result have the left's columns and then the right's.
    fn join(
        &mut self,
        kind: JoinKind,
        left: Relation,
        right: Relation,
        mut conditions: Vec<Expr>,
    ) -> Planned<Relation> {
        let (left, right, blamed) = (self.computed(left)?, self.computed(right)?, place_of(&conditions));
        let (width, shapes) = (left.columns.len(), [&left.inputs.shape, &right.inputs.shape]);
        let keys: Vec<Expr> = conditions.extract_if(.., |it| key_of(it, width).is_some()).collect();
        if keys.is_empty() {
            let what = if conditions.is_empty() { "a cross join" } else { "a non-equi join" };
            let message = format!(
                "has {what} of `{}` and `{}`, which would pair every two rows",
                left.table, right.table
            );
            return refuse(blamed, message, "join on an equation between the two, such as `a.id = b.id`");
        }
        let pairs = keys.iter().filter_map(|key| key_of(key, width));
        let on: Vec<(Expr, Expr)> = pairs
            .map(|(one, other)| (left.value(one), right.value(&substituted(other, |it| at(it - width)))))
            .collect();

        let mut names = Names::of(shapes[0]);
        // Fields that the table does not show stay behind, or each join of a table with itself would double them.
        let is_needed = |field: &usize| {
            right.columns.iter().any(|it| right.field_of(&it.value) == Some(*field))
                || shapes[1].key.iter().flatten().any(|key| key == field)
        };
        let needed = shapes[1].columns().filter(is_needed);
        let right_fields: Vec<_> = needed.map(|field| (names.fresh(shapes[1].name(field)), field)).collect();
        let shape = joined_shape(shapes[0], shapes[1], &right_fields);
        let moved = |it: &Column| {
            let index = right_fields.iter().position(|(_, field)| right.field_of(&it.value) == Some(*field));
            Column::new(
                &it.name,
                column(&shape, shapes[0].width() + index.expect("every column is computed")),
            )
        };
        let both = Relation {
            columns: left.columns.iter().cloned().chain(right.columns.iter().map(moved)).collect(),
            ..left.clone()
        };

        let (within, bound) = within(&left, &right, &on, &keys, &mut conditions, self.options.ttl);
        self.uses_ttl |= matches!(within, Within::History { ttl: Some(_) });
        let verb = if kind == JoinKind::Left { "LEFT JOIN" } else { "JOIN" };
        let does = format!("{verb} ON {} {bound}", both.show_conditions(&[&keys[..], &conditions].concat()));
        let condition = balanced_conjunction(&conditions).map(|it| both.value(&it));
        let join = Join { kind, on, right_fields, condition, within };
        let joined = self.operator("join", does, &[&left, &right], |site| {
            join.add(site, &left.inputs, &right.inputs).map_err(unbuildable(blamed))
        })?;
        Ok(Relation { columns: both.columns, ..joined })
    }
}
