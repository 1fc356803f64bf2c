//! The first rows in some order: ORDER BY with LIMIT, and ROW_NUMBER with a bound.

use std::sync::Arc;

use datafusion_common::ScalarValue;
use datafusion_expr::expr::Sort;
use datafusion_expr::{Between, BinaryExpr, Expr, FetchType, Limit, LogicalPlan, Operator, SkipType, lit};

use super::Planner;
use super::positions::{at, position, positional};
use super::relation::{Column, Relation};
use crate::ranking::{Keep, SortKey, TopN, deduplicate_stage};
use crate::sql::column;
use crate::sql::refusal::{Planned, place_of, refuse, unbuildable};

/// Positional in the input.
pub struct Ranking {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<Sort>,
    pub limit: usize,
    /// Whether the query can see the rank.
    pub numbered: bool,
}

/// The highest rank in column `rank` that `condition` lets through, and whether it says nothing else.
pub fn rank_bound(condition: &Expr, rank: usize) -> Option<(usize, bool)> {
    let number = |it: &Expr| match it {
        Expr::Literal(ScalarValue::Int64(Some(number)), _) => usize::try_from(*number).ok(),
        _ => None,
    };
    let (operator, bound) = match condition {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if position(left) == Some(rank) => {
            (*op, number(right)?)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if position(right) == Some(rank) => {
            (op.swap()?, number(left)?)
        }
        Expr::Between(Between { expr, negated: false, high, .. }) if position(expr) == Some(rank) => {
            return Some((number(high)?.max(1), false));
        }
        _ => return None,
    };
    let (limit, whole) = match operator {
        Operator::LtEq => (bound, true),
        Operator::Lt => (bound.saturating_sub(1), true),
        Operator::Eq => (bound, bound == 1),
        _ => return None,
    };
    Some((limit.max(1), whole && limit > 0))
}

impl Planner<'_, '_> {
    pub(super) fn limit(&mut self, limit: &Limit, conditions: Vec<Expr>) -> Planned<Relation> {
        let sort = match &*limit.input {
            LogicalPlan::Sort(sort) => sort,
            // It drops what only ORDER BY needed.
            LogicalPlan::Projection(projection) => {
                let mut projection = projection.clone();
                projection.input =
                    Arc::new(LogicalPlan::Limit(Limit { input: projection.input, ..limit.clone() }));
                return self.project(&projection, conditions);
            }
            _ => return refuse(None, "uses LIMIT without ORDER BY", "add an ORDER BY"),
        };
        let (Ok(SkipType::Literal(skip)), Ok(FetchType::Literal(Some(fetch @ 1..)))) =
            (limit.get_skip_type(), limit.get_fetch_type())
        else {
            let blamed = place_of(sort.expr.iter().map(|it| &it.expr));
            return refuse(
                blamed,
                "has a LIMIT or OFFSET that is no positive whole number",
                "write, say, LIMIT 10",
            );
        };
        let order = |it: &Sort| Ok(it.with_expr(positional(&it.expr, sort.input.schema())?));
        let order_by = sort.expr.iter().map(order).collect::<Planned<_>>()?;
        let input = self.lower(&sort.input, Vec::new())?;
        let (width, limit) = (input.columns.len(), skip.saturating_add(fetch));
        let mut first =
            self.rank(input, Ranking { partition_by: Vec::new(), order_by, limit, numbered: skip > 0 })?;
        if skip > 0 {
            first = self.filter(first, vec![at(width).gt(lit(skip as i64))])?;
        }
        first.columns.truncate(width);
        self.filter(first, conditions)
    }

    /// The first rows of each partition, with the rank as one more column if it is `numbered`.
    pub(super) fn rank(&mut self, input: Relation, ranking: Ranking) -> Planned<Relation> {
        let Ranking { partition_by, order_by, limit, numbered } = ranking;
        let blamed = place_of(order_by.iter().map(|it| &it.expr).chain(&partition_by));
        let shown: Vec<String> = order_by.iter().map(|it| input.show_order(it)).collect();
        let does = format!(
            "first {limit} of PARTITION BY ({}) ORDER BY {}",
            input.show_all(&partition_by),
            shown.join(", ")
        );
        let (input, mut key) = self.with_fields(input, &partition_by)?;
        let rank = |value| numbered.then(|| Column::new("row_number", value));

        if let ([arrival], 1, None) = (&order_by[..], limit, &input.inputs.shape.key)
            && input.column(&arrival.expr).is_processing_time
        {
            let keep = if arrival.asc { Keep::First } else { Keep::Last };
            let stage = deduplicate_stage(&input.inputs, key, keep, self.options.ttl);
            self.uses_ttl |= self.options.ttl.is_some();
            let kept = self.operator("deduplicate", does, &[&input], |site| Ok(site.add(stage)))?;
            return Ok(Relation {
                columns: input.columns.into_iter().chain(rank(lit(1_i64))).collect(),
                ..kept
            });
        }
        if input.inputs.shape.key.is_some() && order_by.iter().any(|it| it.expr.is_volatile()) {
            return refuse(
                blamed,
                "orders an updating table by a value that changes by itself",
                "order by a field",
            );
        }

        if let Some([_, end]) = input.window_among(&key).filter(|[_, end]| !key.contains(end)) {
            key.push(end);
        }
        let sort_key = |it: &Sort| SortKey {
            expression: input.value(&it.expr),
            descending: !it.asc,
            nulls_first: it.nulls_first,
        };
        let top = TopN {
            key: key.clone(),
            order: order_by.iter().map(sort_key).collect(),
            limit,
            rank: (numbered || limit == 1).then(|| input.fresh_field("_rank")),
        };
        let mut first = self.operator("top_n", does, &[&input], |site| {
            top.add(site, &input.inputs).map_err(unbuildable(blamed))
        })?;
        let shape = &mut first.inputs.shape;
        if limit == 1 && shape.key.is_some() {
            // A partition has one row, so its key needs no rank.
            shape.key = Some(key);
        }
        let rank = rank(column(shape, shape.width() - 1));
        Ok(Relation { columns: input.columns.into_iter().chain(rank).collect(), ..first })
    }

    /// The same table with every column computed, and a field for each of `keys`.
    pub(super) fn with_fields(
        &mut self,
        relation: Relation,
        keys: &[Expr],
    ) -> Planned<(Relation, Vec<usize>)> {
        let mut relation = self.ready_for(relation, keys)?;
        let width = relation.columns.len();
        let computed: Vec<&Expr> = keys.iter().filter(|key| position(key).is_none()).collect();
        let added: Vec<Column> = computed.iter().map(|key| relation.column(key)).collect();
        relation.columns.extend(added);
        let mut relation = self.computed(relation)?;
        let column_of =
            |key| position(key).or_else(|| Some(width + computed.iter().position(|it| *it == key)?));
        let mut fields = Vec::new();
        for key in keys {
            let field = column_of(key).and_then(|column| relation.field_of(&relation.columns[column].value));
            let field = field.expect("every column is computed");
            if relation.inputs.shape.data_type(field).is_nested() {
                let message =
                    format!("is partitioned by `{}`, which is a list or has fields", relation.show(key));
                return refuse(place_of([key]), message, "name the values in it");
            }
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        relation.columns.truncate(width);
        Ok((relation, fields))
    }
}
